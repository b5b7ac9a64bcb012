"""The Django project and the `unpend` command."""
