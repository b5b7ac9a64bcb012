"""The Cluster, Pod and Node pages."""
