"""Settings. Those that users may change are read from UNPEND_* environment variables."""

from __future__ import annotations

import secrets
import warnings
from pathlib import Path

import environ
import platformdirs

env = environ.Env()
env.prefix = "UNPEND_"

PACKAGE_DIR = Path(__file__).resolve().parent
# A wheel carries templates/ and static/ inside the package. A checkout has them beside it.
ASSET_DIR = PACKAGE_DIR if (PACKAGE_DIR / "templates").is_dir() else PACKAGE_DIR.parent
DATA_DIR = Path(env.str("DATA_DIR", platformdirs.user_data_dir("unpend"))).expanduser().resolve()
DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)

DEBUG = env.bool("DEBUG", False)
# Nothing is signed, so nothing needs the key to outlive the process.
SECRET_KEY = secrets.token_urlsafe(50)
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *env.list("ALLOWED_HOSTS", default=[])]

INSTALLED_APPS = [
    "django.contrib.humanize",
    "django.contrib.staticfiles",
    "django_htmx",
    "webapp.snapshots",
    "webapp.sharing",
    "webapp.explorer",
    "webapp.simulations",
    "webapp.clusters",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "webapp.security.GuardMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
]
ROOT_URLCONF = "webapp.urls"
ASGI_APPLICATION = "webapp.asgi.application"
TEST_RUNNER = "tests.runner.PytestRunner"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSET_DIR / "templates"],
        "OPTIONS": {
            "context_processors": ["django.template.context_processors.request"],
            "builtins": ["django.contrib.humanize.templatetags.humanize", "webapp.explorer.filters"],
        },
    }
]
USE_I18N = False
TIME_ZONE = "UTC"

DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": DATA_DIR / "unpend.sqlite3",
        "OPTIONS": {
            # A transaction that starts as a reader cannot wait for the write lock; it fails at once.
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA secure_delete=FAST",
        },
    }
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

MEDIA_ROOT = DATA_DIR / "files"
FILE_UPLOAD_PERMISSIONS = 0o600
FILE_UPLOAD_DIRECTORY_PERMISSIONS = 0o700
# Beside the data, so that what a killed server leaves half received is found and erased at the next start.
FILE_UPLOAD_TEMP_DIR = DATA_DIR / "incoming"
FILE_UPLOAD_TEMP_DIR.mkdir(mode=0o700, exist_ok=True)
DATA_UPLOAD_MAX_MEMORY_SIZE = 64 << 20
DATA_UPLOAD_MAX_NUMBER_FILES = 500

STATIC_URL = "static/"
STATICFILES_DIRS = [ASSET_DIR / "static"]
WHITENOISE_USE_FINDERS = True
WHITENOISE_AUTOREFRESH = DEBUG
# WhiteNoise reads files synchronously, which Django points out for each one. They are a few small ones.
warnings.filterwarnings("ignore", "StreamingHttpResponse must consume synchronous iterators")

CHANNEL_LAYERS = {"default": {"BACKEND": "channels.layers.InMemoryChannelLayer"}}
CELERY_BROKER_URL = "memory://localhost"
CELERY_BROKER_TRANSPORT_OPTIONS = {"polling_interval": 0.02}
CELERY_TASK_DEFAULT_QUEUE = "uploads"
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
# With a limit on prefetching, the in-memory broker stalls for two seconds whenever it is reached.
CELERY_WORKER_PREFETCH_MULTIPLIER = 0

# How many objects' worth of opened snapshots stay in memory. The one opened last always does.
CACHED_OBJECTS = env.int("CACHED_OBJECTS", 200_000)

# The clusters to watch. A kubeconfig can run programs, so it comes from here or the command line, and nowhere else.
KUBECONFIGS = env.list("KUBECONFIG", default=[])
CONTEXTS = env.list("CONTEXT", default=[])
IN_CLUSTER = env.str("IN_CLUSTER", "")
SCHEDULER_CONFIG = env.list("SCHEDULER_CONFIG", default=[])
LEASE_SECONDS = env.int("LEASE_SECONDS", 15)
HISTORY_HOURS = env.float("HISTORY_HOURS", 7 * 24)
HISTORY_ROWS = env.int("HISTORY_ROWS", 50_000)

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(message)s"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    # A line for each 404 would put the tokens of mistyped and expired links into the log.
    "loggers": {"django": {"handlers": [], "level": "ERROR"}},
}
