"""Both papers' experiments, at the scale of one GPU and a few minutes. docs/studies.md has the results."""
