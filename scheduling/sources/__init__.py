"""Turns what a user has into records."""
