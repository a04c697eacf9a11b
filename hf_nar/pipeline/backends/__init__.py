"""A backend for each kind of model, behind one protocol."""
