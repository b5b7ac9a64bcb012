"""Runs: scenarios, capacity and resilience, as Celery tasks and as pages."""
