"""The translation memory, its keys, and the search that turns neighbours into probabilities."""
