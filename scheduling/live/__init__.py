"""A running cluster: listing it, watching it, and telling what its changes mean for its pods."""
