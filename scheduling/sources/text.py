"""A file's content as UTF-8, without the container logs that `kubectl cluster-info dump` puts between its lists."""

from __future__ import annotations

import codecs
import io
import json
import re
from collections.abc import Iterator

from scheduling.sources import limits
from scheduling.sources.unpacking import Member

# Small enough to stay in the cache, and for the allocator to reuse its memory.
CHUNK = 1 << 16
LONG_LINE = 4 * limits.MEGABYTE
START, END = b"==== START logs for ", b"==== END logs for "
_SIGN_OFF = re.compile(rb"Cluster info dumped to [^\n]*\s*\Z")


def decoded(data: bytes) -> str:
    return data.decode(json.detect_encoding(data), "replace")


def _chunks(member: Member) -> Iterator[bytes]:
    """Each ends with a whole line, unless that line is very long."""
    encoding = json.detect_encoding(member.head)
    if encoding.startswith("utf-8"):
        member.stream.read(len(codecs.BOM_UTF8) if encoding == "utf-8-sig" else 0)
        while chunk := member.stream.read(CHUNK):
            yield chunk + member.stream.readline(LONG_LINE)
        return
    reader = io.TextIOWrapper(member.stream, encoding, newline="")
    while text := reader.read(CHUNK):
        yield (text + reader.readline(LONG_LINE)).encode()


def content(member: Member, kept_before: int, packed_size: int) -> bytearray:
    """`packed_size` is that of the file which the user gave, or 0 if unknown."""
    kept, in_log, seen = bytearray(), False, 0
    width = {"utf-16": 2, "utf-32": 4}.get(json.detect_encoding(member.head)[:6], 1)
    for chunk in _chunks(member):
        seen, position = seen + len(chunk), 0
        while position < len(chunk):
            if in_log:
                end = chunk.find(END, position)
                in_log = end < 0
                position = len(chunk) if in_log else chunk.find(b"\n", end) + 1 or len(chunk)
                continue
            start = (
                position if chunk.startswith(START, position) else chunk.find(b"\n" + START, position) + 1 or len(chunk)
            )
            kept += memoryview(chunk)[position:start]
            in_log, position = start < len(chunk), start
        limits.INPUT_SIZE.check((kept_before + len(kept)) / limits.MEGABYTE)
        if packed_size and (unpacked := len(kept) * width) > 64 * limits.MEGABYTE:
            limits.RATIO.check(unpacked / packed_size)
        limits.UNPACKED_SIZE.check(seen / limits.MEGABYTE)
    if sign_off := _SIGN_OFF.search(kept, max(0, len(kept) - 1024)):
        del kept[sign_off.start() :]
    return kept
