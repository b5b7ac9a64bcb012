"""Findings: causes that the matrix alone does not spell out."""
