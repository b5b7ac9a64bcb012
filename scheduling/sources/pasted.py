"""Plain text that is not an object: a table of events, or a failure message by itself."""

from __future__ import annotations

import re
from collections.abc import Iterator

from scheduling.messages.emitters import UNRECOGNISED
from scheduling.messages.reader import MOST_CHARACTERS, read_message
from scheduling.objects.events import Event, ObjectReference
from scheduling.objects.meta import ObjectMeta

# The namespace is a column only with -A, and the age then follows it.
_ROW = re.compile(
    r"^(?:(?P<namespace>[a-z0-9-]{1,63}) +)?(?:\d\w*(?: \(x\d+ over \w+\))?|<unknown>) +(?:Normal|Warning) +"
    r"(?P<reason>\w+) +[Pp]od/(?P<name>\S+) +(?P<message>.*)",
    re.M,
)


def events(text: str) -> Iterator[Event]:
    """Of a message alone, only the message is kept: what stands around it in a log or a chat could be anything."""
    rows = list(_ROW.finditer(text))
    for number, row in enumerate(rows):
        subject = ObjectReference("Pod", row["namespace"] or "default", row["name"])
        name = ObjectMeta(f"{row['name']}.row-{number}", subject.namespace)
        yield Event(metadata=name, reason=row["reason"], involved_object=subject, message=row["message"].strip())
    if rows or len(text) > MOST_CHARACTERS:
        return
    reading = read_message(text)
    # A word such as "storageClass" makes no message of a settings file, or of a page of prose.
    unmistakable = (
        reading.nodes is not None or "FailedScheduling" in text or any(each.count for each in reading.reasons)
    )
    brief = len(text) < 2000 and len(re.findall(r"^\s*[\w.-]+ ?[:=]", text, re.M)) < 2
    if reading.emitter is not UNRECOGNISED and (unmistakable or brief):
        yield Event(metadata=ObjectMeta("pasted"), reason="FailedScheduling", message=reading.message)
