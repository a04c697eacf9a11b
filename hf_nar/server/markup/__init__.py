"""Each protocol's way to write tags and placeholders, turned into the pipeline's and back."""
