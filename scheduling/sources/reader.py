"""Files in, one cluster's records out."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec

from scheduling.errors import InputError
from scheduling.objects.inventory import Inventory
from scheduling.sources import limits
from scheduling.sources.collector import Collector
from scheduling.wording import listed

Progress = Callable[[float], None]

# A brace followed by a bare word is YAML's flow style.
_JSON_START = re.compile(rb'\s*(?:\[\s*)?\{\s*["}]|\s*\[\s*\]')
_SEVERAL = msgspec.json.Decoder(msgspec.Raw)


class Source(NamedTuple):
    """A file, by the name that its owner knows it by."""

    name: str
    open: Callable[[], BinaryIO]

    @classmethod
    def at(cls, path: Path) -> Source:
        return cls(str(path), lambda: path.open("rb"))


def read(sources: Sequence[Source], progress: Progress = lambda _: None) -> Inventory:
    """All the sources are one cluster. `progress` hears the share that has been read, from 0 to 1."""
    collector = Collector()
    for number, source in enumerate(sources):

        def report(share: float, number: int = number) -> None:
            progress((number + min(share, 1)) / len(sources))

        try:
            _read_source(source, collector, report)
        except InputError as error:
            raise InputError(f"Cannot read {source.name}: {error}") from None
        except OSError as error:
            raise InputError(f"Cannot read {source.name}: {error.strerror or error}.") from None
    if not collector.records:
        names = listed([source.name for source in sources])
        found = listed(collector.malformed or [f"{count} {kind}" for kind, count in collector.skipped.most_common()], 5)
        raise InputError(f"Found no nodes or pods in {names}" + (f", only: {found.rstrip('.')}." if found else "."))
    return collector.inventory()


def _read_source(source: Source, collector: Collector, progress: Progress) -> None:
    with source.open() as file:
        if file.seekable():
            limits.INPUT_SIZE.check(file.seek(0, 2) / limits.MEGABYTE)
            file.seek(0)
        data = file.read() if file.seekable() else file.read(limits.INPUT_SIZE.value * limits.MEGABYTE + 1)
    limits.INPUT_SIZE.check(len(data) / limits.MEGABYTE)
    seen = collector.seen
    try:
        data = _as_utf8(data)
        if not data or data.isspace():
            raise InputError("it is empty. Did the command that made it fail?")
        (_read_json if _JSON_START.match(data) else _read_yaml)(data, source.name, collector, progress)
    except (UnicodeError, msgspec.DecodeError):
        raise InputError("it is binary, or text in an encoding other than UTF-8 or UTF-16.") from None
    except RecursionError:
        raise InputError("it is nested too deeply to be Kubernetes objects.") from None
    if collector.seen == seen:
        raise InputError("it holds no Kubernetes objects. Use the output of kubectl get with -o json or -o yaml.")


def _as_utf8(data: bytes) -> bytes:
    encoding = json.detect_encoding(data)
    return data if encoding == "utf-8" else data.decode(encoding).encode()


def _read_yaml(data: bytes, name: str, collector: Collector, progress: Progress) -> None:
    from scheduling.sources import yaml_text

    for document, share in yaml_text.documents(data):
        collector.add_document(document, name, lambda _: None)
        progress(share)


def _read_json(data: bytes, name: str, collector: Collector, progress: Progress) -> None:
    try:
        collector.add_document(data, name, progress)
    except msgspec.DecodeError:
        # Several documents in a row, or else the same fault again.
        try:
            documents = _SEVERAL.decode_lines(data)
        except msgspec.DecodeError as error:
            raise InputError(_json_fault(data, str(error))) from None
        for number, document in enumerate(documents):
            collector.add_document(document, name, lambda _: None)
            progress(number / len(documents))


def _json_fault(data: bytes, error: str) -> str:
    match = re.fullmatch(r"JSON is malformed: (.*) \(byte (\d+)\)", error)
    offset = int(match[2]) if match else len(data)
    line, column = data.count(b"\n", 0, offset) + 1, offset - data.rfind(b"\n", 0, offset)
    if match:
        return f"it is not valid JSON at line {line}, column {column}: {match[1]}."
    return f"it is cut off: the JSON ends unfinished at line {line}, column {column}."
