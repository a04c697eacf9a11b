"""Documents of running text, whose paragraphs have inline markup."""
