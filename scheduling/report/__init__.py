"""Decisions arranged for people and for scripts."""
