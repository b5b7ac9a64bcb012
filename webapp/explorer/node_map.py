"""A cluster's nodes by zone and pool, in a bounded number of tiles however many there are."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

from django.core.paginator import Page, Paginator
from django.db.models import Count, FloatField, Q, QuerySet, Sum
from django.db.models.functions import Cast

from scheduling.wording import percent
from webapp.explorer.scope import Scope
from webapp.snapshots.models import Node

MOST_CARDS = 36
MOST_TILES = 600
MOST_BLOCKS = 60
AMOUNTS = ("cpu_requested", "cpu_allocatable", "memory_requested", "memory_allocatable")
TILE_FIELDS = ("name", "cordoned", "taints", "troubles", *AMOUNTS)


class Tile(NamedTuple):
    url: str
    title: str
    cpu: int
    memory: int
    mark: str


class Block(NamedTuple):
    """The nodes of one pool in one zone."""

    totals: dict[str, Any]
    nodes: list[Node]
    tiles: list[Tile]

    @property
    def more(self) -> int:
        return int(self.totals["count"]) - len(self.nodes)


class NodeMap:
    def __init__(self, scope: Scope, query: Mapping[str, str]) -> None:
        self._scope, self._page = scope, query.get("nodes")
        nodes: QuerySet[Node] = scope.snapshot.nodes.filter(
            **{key: query[key] for key in ("zone", "pool") if key in query}
        )
        self.is_narrowed = "zone" in query or "pool" in query
        # A search for pods leaves the map whole. One that finds nodes narrows it to those.
        found = nodes.filter(name__icontains=query["q"].strip()[:300]) if query.get("q", "").strip() else nodes.none()
        self.is_searched = found.exists()
        self._nodes = found if self.is_searched else nodes

    @cached_property
    def count(self) -> int:
        return self._nodes.count()

    @property
    def as_cards(self) -> bool:
        return self.count <= MOST_CARDS or self.is_narrowed

    @cached_property
    def _totals(self) -> list[dict[str, Any]]:
        marked = Count("id", filter=Q(cordoned=True)), Count("id", filter=~Q(troubles=""))
        # As floats, because a sum over nodes may not fit 64 bits.
        sums = {name + "_sum": Sum(Cast(name, FloatField())) for name in AMOUNTS}
        grouped = self._nodes.values("zone", "pool").annotate(
            count=Count("id"), cordons=marked[0], troubled=marked[1], **sums
        )
        return [dict(each) for each in grouped.order_by("zone", "pool")]

    @cached_property
    def page(self) -> Page[Any]:
        """Of nodes once a block has been chosen, else of blocks."""
        if self.is_narrowed:
            return Paginator(self._nodes.order_by("name"), MOST_CARDS * 2).get_page(self._page)
        return Paginator(self._totals, MOST_BLOCKS).get_page(self._page)

    @cached_property
    def blocks(self) -> list[Block]:
        if self.is_narrowed:
            shown = list(self.page)
            blocks = (
                Block(t, [n for n in shown if (n.zone, n.pool) == (t["zone"], t["pool"])], []) for t in self._totals
            )
            return [block for block in blocks if block.nodes]
        most = _fair_share([each["count"] for each in self.page], MOST_TILES)
        return [self._block(totals, most) for totals in self.page]

    def _block(self, totals: dict[str, Any], most: int) -> Block:
        nodes = self._nodes.filter(zone=totals["zone"], pool=totals["pool"])
        # Where not all can be shown, those in trouble are.
        ordered = nodes.order_by(*(("-troubles", "-cordoned") if totals["count"] > most else ()), "name")[:most]
        # Tuples with the same attributes cost a fraction of what hundreds of model instances do.
        chosen: list[Any] = list(ordered if self.as_cards else ordered.values_list(*TILE_FIELDS, named=True))
        return Block(totals, chosen, [] if self.as_cards else list(map(self._tile, chosen)))

    def _tile(self, node: Node) -> Tile:
        cpu, memory = (
            percent(node.cpu_requested, node.cpu_allocatable),
            percent(node.memory_requested, node.memory_allocatable),
        )
        facts = filter(None, (node.troubles, "cordoned" * node.cordoned, "tainted" * bool(node.taints)))
        title = ", ".join((f"{node.name}: CPU {cpu}%", f"memory {memory}%", *facts))
        mark = "trouble" if node.troubles else "cordon" if node.cordoned else "taint" if node.taints else ""
        return Tile(self._scope.node_url(node.name), title, min(round(cpu / 10), 10), min(round(memory / 10), 10), mark)


def _fair_share(sizes: list[int], budget: int) -> int:
    """The most that any block may show, when small blocks leave what they do not need to the large ones."""
    for position, size in enumerate(sorted(sizes)):
        if size > (share := budget // (len(sizes) - position)):
            return share
        budget -= size
    return max(sizes, default=0)
