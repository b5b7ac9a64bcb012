"""Typed records of Kubernetes objects. They are an allow-list: a field not named here is never decoded."""
