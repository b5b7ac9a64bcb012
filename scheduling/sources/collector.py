"""Gathers records from JSON documents, and keeps count of what it leaves out."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable

import msgspec
from msgspec import Raw

from scheduling.objects.config import ServerVersion
from scheduling.objects.events import KEPT_REASONS, Event
from scheduling.objects.inventory import Inventory
from scheduling.objects.kinds import ANY_KIND, KINDS, RESOURCES
from scheduling.objects.meta import Object, Record
from scheduling.sources.coercion import coerce
from scheduling.wording import counted

MOST_WARNINGS = 10
REPORT_EVERY = 2000


class _Name(Record, frozen=True):
    name: str = ""
    namespace: str = ""


class _Header(Record, frozen=True):
    kind: str | None = None
    api_version: str | None = None
    items: list[Raw] | None = None


class _Version(Record, frozen=True):
    """As `kubectl version -o json`, a troubleshoot.sh bundle and the API server's /version each give it."""

    server_version: ServerVersion | None = None
    info: ServerVersion | None = None
    git_version: str = ""


class _Named(Record, frozen=True):
    metadata: _Name = _Name()


_ANY = msgspec.json.Decoder(ANY_KIND)
_HEADER = msgspec.json.Decoder(_Header)
_ARRAY = msgspec.json.Decoder(list[Raw])
_EXACT = {name: msgspec.json.Decoder(kind) for name, kind in KINDS.items()}
_ARRAY_START = re.compile(rb"\s*\[")

Json = bytes | Raw


class Collector:
    def __init__(self) -> None:
        self.records: list[Object] = []
        self.skipped: Counter[str] = Counter()
        self.malformed: list[str] = []
        self.lists = 0

    @property
    def seen(self) -> int:
        """How many Kubernetes objects and lists have come by, kept or not."""
        return len(self.records) + self.skipped.total() + len(self.malformed) + self.lists

    def add_document(self, document: Json, source: str, progress: Callable[[float], None]) -> None:
        """An object, a list or a bare array. Raises `msgspec.DecodeError`, before adding anything, on bad JSON."""
        try:
            header = (
                _Header(items=_ARRAY.decode(document)) if _ARRAY_START.match(document) else _HEADER.decode(document)
            )
        except msgspec.ValidationError:
            msgspec.json.decode(document, type=Raw)
            return
        kind = header.kind or ""
        if header.items is None and not kind.endswith("List"):
            self._add_slowly(document, source, header)
            return
        self.lists += kind.endswith("List")
        # The items of a typed list, such as a NodeList, have no kind of their own.
        implied = _Header(kind.removesuffix("List"), header.api_version) if kind != "List" else _Header()
        items = header.items or []
        for start in range(0, len(items), REPORT_EVERY):
            for item in items[start : start + REPORT_EVERY]:
                try:
                    record = _EXACT.get(implied.kind or "", _ANY).decode(item)
                except msgspec.ValidationError:
                    self._add_slowly(item, source, implied)
                else:
                    self._keep(record, record.api_version or implied.api_version, source)
            progress(min(1, (start + REPORT_EVERY) / len(items)))

    def _add_slowly(self, item: Json, source: str, implied: _Header) -> None:
        """An item of a foreign kind, or one that is not exactly as the API server would print it."""
        try:
            header = _HEADER.decode(item)
        except msgspec.ValidationError:
            return
        name, api_version = header.kind or implied.kind, header.api_version or implied.api_version
        if header.items is not None:
            self.add_document(item, source, lambda _: None)
        elif name in KINDS and _in_group(KINDS[name], api_version):
            try:
                self._keep(_decode(item, name), api_version, source)
            except msgspec.ValidationError as error:
                self.malformed.append(f"{source}: skipped {name} {_name_of(item)}: {_in_plain_words(error)}")
        elif name:
            self.skipped[_qualified(name, api_version)] += 1
        elif version := _server_version(item):
            self.records.append(ServerVersion(git_version=version))

    def _keep(self, record: Object, api_version: str | None, source: str) -> None:
        kind = type(record)
        if not _in_group(kind, api_version):
            self.skipped[_qualified(record.kind, api_version)] += 1
        elif not record.metadata.name and kind in RESOURCES:
            self.malformed.append(f"{source}: skipped a {record.kind} that has no metadata.name.")
        elif isinstance(record, Event) and record.reason not in KEPT_REASONS:
            self.skipped["Event"] += 1
        else:
            self.records.append(record)

    def inventory(self) -> Inventory:
        warnings = list(dict.fromkeys(self.malformed))
        if rest := warnings[MOST_WARNINGS:]:
            warnings[MOST_WARNINGS:] = [f"Skipped {counted(len(rest), 'more malformed object')}."]
        if warnings:
            warnings.append("The answers are given without what was skipped, and could differ with it.")
        return Inventory(self.records, warnings)


def _decode(item: Json, kind: str) -> Object:
    try:
        return _EXACT[kind].decode(item)
    except msgspec.ValidationError:
        return coerce(item, KINDS[kind])


def _server_version(item: Json) -> str:
    try:
        found = msgspec.json.decode(item, type=_Version)
    except msgspec.ValidationError:
        return ""
    return wrapped.git_version if (wrapped := found.server_version or found.info) else found.git_version


def _in_group(kind: type[Object], api_version: str | None) -> bool:
    """Custom resources reuse names: Longhorn has a `Node`, and Knative a `Service`."""
    return not api_version or api_version.rpartition("/")[0] in kind.GROUPS


def _qualified(kind: str, api_version: str | None) -> str:
    group = (api_version or "").rpartition("/")[0]
    return f"{kind}.{group}" if kind in KINDS and group else kind


def _name_of(item: Json) -> str:
    try:
        meta = coerce(item, _Named).metadata
    except msgspec.ValidationError:
        return "without a name"
    return f"{meta.namespace}/{meta.name}" if meta.namespace else meta.name


def _in_plain_words(error: msgspec.ValidationError) -> str:
    problem, _, path = str(error).rpartition(" - at `$.")
    if "matching regex" in problem:
        problem = "expected a quantity such as 500m or 2Gi"
    problem = (problem or str(error)).replace("`", "").replace(" | null", "")
    return f"{path.rstrip('`').replace('[...]', '')}: {problem[:1].lower()}{problem[1:]}."
