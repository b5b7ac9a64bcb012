"""A cluster as NumPy columns, so that a rule is evaluated on all nodes at once."""
