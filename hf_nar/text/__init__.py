"""Users' files and segments. Nothing here needs torch."""
