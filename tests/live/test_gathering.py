"""Which changes the mirror hands on at once, and which it gathers."""

import queue
from datetime import UTC, datetime
from time import monotonic
from unittest.mock import Mock

import pytest

from scheduling.live import mirror
from scheduling.live.reflector import Seen
from tests.builders import as_json, node, pod, read_bytes


@pytest.mark.parametrize(
    ("record", "is_deleted", "gathers"),
    [
        (pod("new"), False, False),
        (pod("waiting", on="a"), False, False),
        (pod("waiting"), True, False),
        (pod("waiting", labels={"k": "v"}), False, True),
        (pod("new", on="a"), False, True),
        (pod("running", on="a"), True, True),
        (node("a", unschedulable=True), False, True),
    ],
)
def test_only_a_wait_that_begins_or_ends_cuts_the_gathering_short(monkeypatch, record, is_deleted, gathers):
    monkeypatch.setattr(mirror, "Reflector", Mock())
    watched = mirror.Mirror(Mock(), read_bytes(as_json(node("a"), pod("waiting"), pod("running", on="a"))))
    news = Seen(next(iter(read_bytes(as_json(record)))), is_deleted), datetime.now(UTC)
    watched._news = Mock(get=Mock(side_effect=[news, queue.Empty]))
    assert watched.take(1, monotonic() + 1000)
    assert (watched._news.get.call_args.kwargs["timeout"] > 0) == gathers
