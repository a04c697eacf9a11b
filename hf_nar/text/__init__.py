"""What is inside a segment: sentences, markup, numbers and repairs. Nothing here needs torch."""
