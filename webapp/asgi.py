"""The ASGI application."""

from __future__ import annotations

import os

from channels.routing import ProtocolTypeRouter, URLRouter
from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "webapp.settings")
pages = get_asgi_application()

from webapp.security import at_public_address, guard_sockets, limit_bodies  # noqa: E402
from webapp.urls import socket_patterns  # noqa: E402

routers = {"http": limit_bodies(pages), "websocket": guard_sockets(URLRouter(socket_patterns))}
application = at_public_address(ProtocolTypeRouter(routers))
