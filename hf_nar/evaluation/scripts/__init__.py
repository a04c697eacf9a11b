"""A file for each metric, which is what `evaluate.load` takes."""
