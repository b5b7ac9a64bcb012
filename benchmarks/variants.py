"""The generated cluster with other habits, so that no figure rests on one generator's.

python -m benchmarks.variants VARIANT NODES [PENDING] > cluster.json
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator

from benchmarks.make_cluster import DAEMONS, HOST, ZONE, Json, affinity, namespace_of, objects, pod, write

Variant = Callable[[int, int], Iterator[Json]]


def plain(nodes: int, pending: int) -> Iterator[Json]:
    return objects(nodes, pending, 1)


def _with_owner(each: Json) -> Json:
    if each["kind"] == "Pod":
        app = each["metadata"]["labels"]["app"]
        kind, name = ("DaemonSet", app) if app in DAEMONS else ("ReplicaSet", f"{app}-7c9d5b8f64")
        owner = {"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": name, "controller": True}
        each["metadata"]["ownerReferences"] = [owner]
    return each


def owned(nodes: int, pending: int) -> Iterator[Json]:
    """Controllers replace the pods of a lost node."""
    return map(_with_owner, plain(nodes, pending))


def spread(app: str, key: str, skew: int) -> list[Json]:
    selector = {"matchLabels": {"app": app}}
    return [{"maxSkew": skew, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector}]


def fitting(nodes: int, pending: int) -> Iterator[Json]:
    """The pending pods all fit: a hundred small workloads, of which a fifth spread and a fifth keep apart."""
    yield from plain(nodes, 0)
    for number in range(pending):
        app = f"new-{number % 100}"
        rules: list[Json] = [
            {"topologySpreadConstraints": spread(app, ZONE, 1)},
            {"affinity": affinity("podAntiAffinity", app, HOST)},
        ]
        spec = rules[number % 5] if number % 5 < len(rules) else {}
        yield pod(f"pending-{number}", namespace_of(number % 100), app, 20 + number % 100, 64, **spec)


VARIANTS: dict[str, Variant] = {each.__name__: each for each in (plain, owned, fitting)}

if __name__ == "__main__":
    write(VARIANTS[sys.argv[1]](int(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 1000))
