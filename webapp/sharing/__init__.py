"""Read-only links to a pod or a whole snapshot."""
