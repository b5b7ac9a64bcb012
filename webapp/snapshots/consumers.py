"""The sockets on which a page follows a job or a live cluster."""

from __future__ import annotations

from typing import Any

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncWebsocketConsumer
from django.template.loader import render_to_string

from webapp import push
from webapp.snapshots.models import Snapshot


class ProgressConsumer(AsyncWebsocketConsumer):
    async def connect(self) -> None:
        snapshot = await self._snapshot()
        if snapshot is None:
            await self.close()
            return
        push.note_server_loop()
        self.groups = [snapshot.group]
        await self.channel_layer.group_add(snapshot.group, self.channel_name)
        await self.accept()
        # The ingest may have moved on, or ended, since the page was rendered.
        await self.changed({})

    async def changed(self, event: dict[str, Any]) -> None:
        if snapshot := await self._snapshot():
            await self.send(render_to_string("snapshots/_progress.html", {"snapshot": snapshot}))
        else:
            await self.close()

    async def _snapshot(self) -> Snapshot | None:
        wanted = Snapshot.objects.filter(id=self.scope["url_route"]["kwargs"]["snapshot_id"])
        found: Snapshot | None = await database_sync_to_async(wanted.first)()
        return found


class PulseConsumer(ProgressConsumer):
    """Tells a live page that there is something new. The page then asks for itself, with its own filters."""

    async def changed(self, event: dict[str, Any]) -> None:
        await self.send("<!-- changed -->")
