"""Manifests that have not been applied yet: the pods that they would create, and where those would go."""
