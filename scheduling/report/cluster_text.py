"""Many pods at a glance, for a terminal: those that are stuck alike stand together."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from rich.console import RenderableType
from rich.text import Text

from scheduling.engine.decision import Verdict
from scheduling.engine.scheduler import Scheduler
from scheduling.objects.inventory import LONG_AGO
from scheduling.objects.pod import Pod
from scheduling.report.badge import badge
from scheduling.report.explanation import Explanation
from scheduling.report.pod_text import TONE_STYLE
from scheduling.report.replicas import explanations
from scheduling.report.terminal import fields, indented, text
from scheduling.wording import counted, listed


@dataclass
class _Group:
    first: Explanation
    pods: list[Pod] = field(default_factory=list)


class Overview:
    def __init__(self, scheduler: Scheduler, pods: Sequence[Pod]) -> None:
        self._groups: dict[tuple[Verdict, str], _Group] = {}
        for each in explanations(scheduler, sorted(pods, key=lambda pod: pod.waiting_since or LONG_AGO)):
            self._groups.setdefault((each.verdict, each.cause), _Group(each)).pods.append(each.pod)

    @property
    def all_placed(self) -> bool:
        return all(verdict.placed for verdict, _ in self._groups)

    def lines(self) -> Iterator[RenderableType]:
        for (verdict, cause), group in self._groups.items():
            first = group.first
            label, tone = badge(verdict, cause)
            status = text(label, TONE_STYLE[tone])
            yield Text.assemble(status, "  ", text(cause, "bold"), f"  {counted(len(group.pods), 'pod')}")
            yield indented(
                fields(
                    ("pods", listed([pod.key for pod in group.pods], 4)),
                    ("the first", first.lead),
                    ("", first.classic),
                    ("pending for", first.waited),
                    *(("note", caveat) for caveat in first.caveats),
                )
            )
            yield ""
        example = next(iter(self._groups.values())).first.pod
        yield text(f"For every node and rule, add --pod, as in --pod {shlex.quote(example.key)}", "dim")
