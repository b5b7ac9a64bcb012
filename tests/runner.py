"""Makes `manage.py test` run pytest."""

import os
import subprocess
import sys


class PytestRunner:
    def __init__(self, failfast=False, **options):
        self.options = ["--exitfirst"] if failfast else []

    def run_tests(self, labels, **kwargs):
        # A process of its own, because this one has already loaded the settings that hold real data.
        environment = {name: value for name, value in os.environ.items() if name != "DJANGO_SETTINGS_MODULE"}
        return subprocess.run([sys.executable, "-m", "pytest", *self.options, *labels], env=environment).returncode
