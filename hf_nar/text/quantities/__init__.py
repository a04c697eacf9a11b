"""Numbers that a right translation writes with other digits: times, dates, large amounts and measures."""
