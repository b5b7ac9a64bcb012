"""Which pods a command reports on."""

from __future__ import annotations

from difflib import get_close_matches

from scheduling.engine.scheduler import Scheduler
from scheduling.errors import InputError
from scheduling.objects.pod import Pod
from scheduling.objects.selectors import matches, parse_selector
from scheduling.wording import listed


def find_pod(scheduler: Scheduler, name: str, namespace: str | None = None) -> Pod:
    """By `NS/NAME`, or by a bare name if that is enough."""
    pods = {**scheduler.inventory.of(Pod), **{pod.key: pod for pod in scheduler.pending}}
    name = name if name in pods else name.removeprefix("pod/")
    key = f"{namespace}/{name}" if namespace and "/" not in name else name
    found = [pods[key]] if key in pods else [pod for pod in pods.values() if pod.name == key]
    if len(found) > 1:
        raise InputError(f"Several pods are named {name}: {listed([pod.key for pod in found], 5)}. Give the namespace.")
    if not found:
        near = get_close_matches(key, [pod.key for pod in scheduler.pending[:2000]], 1, 0.5)
        raise InputError(f"The input has no pod {key}." + "".join(f" Did you mean {each}?" for each in near))
    return found[0]


def choose(scheduler: Scheduler, names: list[str], namespace: str | None, labels: str | None) -> list[Pod]:
    """The named pods, or else the pending ones that the namespace and selector admit."""
    if names:
        return [find_pod(scheduler, name, namespace) for name in names]
    try:
        selector = parse_selector(labels or "")
    except ValueError as error:
        raise InputError(f"Bad selector: {error}.") from None
    pending = scheduler.pending
    return [pod for pod in pending if namespace in (None, pod.namespace) and matches(selector, pod.labels)]
