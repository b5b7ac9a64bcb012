"""Keeping it running: health, metrics, logs, and the janitor that retries jobs and clears out."""
