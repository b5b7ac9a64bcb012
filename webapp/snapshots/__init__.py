"""Uploaded clusters: taking them in, storing them, and mirroring their nodes, pods and events as rows."""
