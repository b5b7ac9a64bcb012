"""The project's settings, with data in a scratch folder and tasks run on the spot."""

import atexit
import os
import shutil
import tempfile

os.environ["UNPEND_DATA_DIR"] = tempfile.mkdtemp(prefix="unpend-tests-")
os.environ["UNPEND_SECRET_KEY"] = "for tests only"
atexit.register(shutil.rmtree, os.environ["UNPEND_DATA_DIR"], ignore_errors=True)

from webapp.settings import *  # noqa: E402, F403

CELERY_TASK_ALWAYS_EAGER = True
CELERY_TASK_EAGER_PROPAGATES = True
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
