"""Users' files as memories and as documents, with a module for each format. Nothing here needs torch."""
