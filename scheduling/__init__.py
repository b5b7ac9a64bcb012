"""The scheduling domain, in plain Python. Nothing here imports Django."""
