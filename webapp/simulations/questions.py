"""What a run can be asked. Questions and answers are stored as JSON, so their fields may only grow."""

from __future__ import annotations

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.scheduler import Scheduler
from scheduling.objects.inventory import Inventory
from scheduling.report import documents, simulation_json
from scheduling.report.contract import Json
from scheduling.report.document import Document
from scheduling.simulation import capacity, resilience, sizing
from scheduling.simulation.checking import check
from scheduling.simulation.result import Cause, End, Result
from scheduling.simulation.run import simulate
from scheduling.simulation.state import State
from scheduling.simulation.steps import Manifest, Scenario
from scheduling.simulation.workload_steps import with_manifests
from scheduling.simulation.world import Progress
from scheduling.wording import listed


class Answer(Struct, frozen=True, omit_defaults=True):
    steps: Scenario = ()
    result: Result | None = None
    needed: sizing.Sizing | None = None
    room: capacity.Capacity | None = None
    report: resilience.Resilience | None = None

    @property
    def headline(self) -> str:
        found = self.needed or self.result or self.room or self.report
        return found.headline if found else ""

    @property
    def is_good(self) -> bool:
        if self.needed:
            return not self.needed.unhelped
        if self.room:
            return self.room.fits > 0
        return self.result.is_clean if self.result else not (self.report and self.report.outages)

    def as_document(self, title: str, warnings: list[str]) -> Document:
        if self.result:
            return documents.result_document(title, self.steps, self.result, warnings, self.needed)
        if self.room:
            return documents.capacity_document(self.room, warnings)
        assert self.report is not None
        return documents.resilience_document(self.report, warnings)

    def as_json(self) -> Json:
        if self.result:
            result = self.result
            return (
                simulation_json.sizing_json(self.needed, result) if self.needed else simulation_json.result_json(result)
            )
        if self.room:
            return simulation_json.capacity_json(self.room)
        assert self.report is not None
        return simulation_json.resilience_json(self.report)


# The answer, and the cluster that it leaves, if it changes any.
Answered = tuple[Answer, Inventory | None]


class Question(Struct, frozen=True, tag_field="kind", omit_defaults=True):
    def check(self, scheduler: Scheduler) -> None:
        """Raises InputError."""

    def answer(self, scheduler: Scheduler, progress: Progress) -> Answered:
        raise NotImplementedError

    def is_good(self, answer: Answer) -> bool | None:
        """None for an answer that is neither."""
        return answer.is_good


class WhatIf(Question, frozen=True, tag="scenario"):
    steps: Scenario = ()
    # For a fix that is being tried: the pod that it is for.
    pod: str = ""

    def __str__(self) -> str:
        first, *later = [*map(str, self.steps)] or ["Schedule the waiting pods"]
        return listed([first, *(each[0].lower() + each[1:] for each in later)], 2)

    def check(self, scheduler: Scheduler) -> None:
        check(scheduler, self.steps)

    def answer(self, scheduler: Scheduler, progress: Progress) -> Answered:
        result, after = simulate(scheduler, self.steps, progress)
        return Answer(self.steps, result), after

    def is_good(self, answer: Answer) -> bool | None:
        """Pods that were stuck before are no fault of the change, except the one that a fix is for."""
        assert answer.result is not None
        fates = tuple(each for each in answer.result.fates if each.pod == self.pod or not each.cause.is_from_before)
        if not replace(answer.result, fates=fates).is_clean:
            return False
        stalls = any(each.cause is Cause.RESUMED for each in answer.result.ending(End.PENDING))
        return True if (self.pod or answer.is_good) and not (stalls or answer.result.ending(End.GONE)) else None


class HowManyPods(Question, frozen=True, tag="capacity"):
    like: str = ""
    manifests: tuple[Manifest, ...] = ()

    def __str__(self) -> str:
        return f"Room for {self.like or 'a manifest'}"

    def _with_manifests(self, scheduler: Scheduler) -> Scheduler:
        if not self.manifests:
            return scheduler
        return Scheduler(with_manifests(scheduler.inventory, self.manifests), scheduler.version)

    def check(self, scheduler: Scheduler) -> None:
        scheduler = self._with_manifests(scheduler)
        capacity.subject(scheduler, State(scheduler), self.like)

    def answer(self, scheduler: Scheduler, progress: Progress) -> Answered:
        return Answer(room=capacity.capacity(self._with_manifests(scheduler), self.like, progress)), None


class HowManyNodes(Question, frozen=True, tag="nodes"):
    nodes: tuple[str, ...]
    like: str = ""
    replicas: int = 1

    def __str__(self) -> str:
        return f"Nodes needed for {f'{self.replicas:,} more of {self.like}' if self.like else 'the waiting pods'}"

    def check(self, scheduler: Scheduler) -> None:
        sizing.check_question(scheduler, self.nodes, self.like, self.replicas)

    def answer(self, scheduler: Scheduler, progress: Progress) -> Answered:
        needed = sizing.size(scheduler, self.nodes, self.like, self.replicas, progress)
        steps = sizing.scenario_for(self.nodes, needed.nodes, self.like, self.replicas)
        result, after = simulate(scheduler, steps, progress)
        return Answer(tuple(steps), result, needed), after


class WhichLosses(Question, frozen=True, tag="resilience"):
    def __str__(self) -> str:
        return "Resilience report"

    def answer(self, scheduler: Scheduler, progress: Progress) -> Answered:
        return Answer(report=resilience.resilience(scheduler, progress)), None


AnyQuestion = WhatIf | HowManyPods | HowManyNodes | WhichLosses
