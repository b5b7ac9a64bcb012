"""The JSON of simulations, capacity and resilience. Fields may be added, but none is renamed or removed."""

from __future__ import annotations

from msgspec import to_builtins

from scheduling.report.contract import Json
from scheduling.simulation.capacity import Capacity
from scheduling.simulation.resilience import Resilience
from scheduling.simulation.result import TIES, Cause, End, Result
from scheduling.simulation.sizing import Sizing


def result_json(result: Result) -> Json:
    def messages(end: End, *, daemons: bool = False) -> dict[str, str]:
        return {each.pod: each.message for each in result.ending(end, daemons=daemons)}

    return {
        "summary": result.headline,
        "placed": {each.pod: each.node for each in result.ending(End.PLACED)},
        "pending": messages(End.PENDING),
        "held": messages(End.HELD),
        "stranded": messages(End.STRANDED),
        "gone": [each.pod for each in result.ending(End.GONE)],
        "removed": [each.pod for each in result.ending(End.REMOVED)],
        "from": {each.pod: each.source for each in result.fates if each.source and not each.is_daemon},
        "preempted": {each.pod: each.by for each in result.fates if each.cause is Cause.PREEMPTED},
        "daemons": {
            "placed": {each.pod: each.node for each in result.ending(End.PLACED, daemons=True)},
            "pending": messages(End.PENDING, daemons=True),
        },
        "blocked": to_builtins(result.blockages),
        "unknown": [each.pod for each in result.fates if each.is_unsure],
        "notes": [*result.notes, TIES],
    }


def sizing_json(sizing: Sizing, result: Result) -> Json:
    return result_json(result) | {"summary": sizing.headline, "nodes": sizing.nodes, "unhelped": sizing.unhelped}


def capacity_json(capacity: Capacity) -> Json:
    return {
        "summary": capacity.headline,
        "fits": capacity.fits,
        "by_node": {each.node: each.copies for each in capacity.nodes if each.copies},
        "naive": capacity.naive,
        "losses": to_builtins(capacity.losses),
        "next": capacity.next,
        "stops": {each.node: each.stop for each in capacity.nodes if each.stop},
        "capped": capacity.is_capped,
        "unknown": capacity.is_unsure,
        "notes": list(capacity.notes),
    }


def resilience_json(report: Resilience) -> Json:
    return {
        "summary": report.headline,
        "nodes": report.nodes,
        "zones": report.zones,
        "outages": to_builtins(report.outages),
        "notes": [*report.notes, TIES],
    }
