"""Pseudonyms for everything in a cluster that its owners chose, with every verdict unchanged."""
