"""Files of one language that keep each message under a key, with a module for each format."""
