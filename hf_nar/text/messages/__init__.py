"""Messages with choices, such as ICU's plurals: their syntax, their sentences and their forms."""
