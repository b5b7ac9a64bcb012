"""Fixes: remedies for each rule, the search through their combinations, and the commands that carry them out."""
