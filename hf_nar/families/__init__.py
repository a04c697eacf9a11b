"""What differs between models: language tags, layer names and the output layer. A family is a module."""
