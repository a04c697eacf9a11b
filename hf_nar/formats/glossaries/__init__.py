"""Glossaries: the files that hold them, and their merging into one list of terms."""
