"""One scheduling cycle for one pod."""

from __future__ import annotations

from enum import StrEnum
from functools import cached_property

import numpy as np

from scheduling.engine import message
from scheduling.engine.blind_spots import blind_spots, withheld
from scheduling.engine.filtering import Passes, Result, Stop, first_stops, resolvable
from scheduling.engine.preemption import Candidate, Preemption
from scheduling.engine.profile import PREEMPTION, Profile
from scheduling.index.arrays import Ints, Mask
from scheduling.index.cluster import Cluster
from scheduling.objects.classes import PriorityClass
from scheduling.objects.meta import Origin
from scheduling.objects.node import Node
from scheduling.objects.pod import Pod
from scheduling.plugins.base import Point
from scheduling.plugins.evidence import Evidence, Outcome

FILTER_POINTS = frozenset({Point.PRE_ENQUEUE, Point.PRE_FILTER, Point.FILTER})


class Verdict(StrEnum):
    FITS = "fits"
    PREEMPTS = "preempts"
    UNSCHEDULABLE = "unschedulable"
    GATED = "gated"
    ERROR = "error"
    UNKNOWN = "unknown"

    @property
    def placed(self) -> bool:
        return self in (Verdict.FITS, Verdict.PREEMPTS)


class Decision:
    """`results` is the whole matrix, each plugin alone. `stops` is the part of it that the scheduler sees."""

    def __init__(self, cluster: Cluster, pod: Pod, profile: Profile) -> None:
        self.cluster, self.pod, self.profile, self.nodes = cluster, pod, profile, cluster.nodes
        self.plugins = {name: plugin(cluster, pod, profile.args[name]) for name, plugin in profile.plugins.items()}
        self.passes = Passes(cluster, pod)
        self.results: dict[str, Result] = {}
        has_blind_spots = (
            pod.origin is Origin.DESCRIBED or cluster.inventory.provenance.partial or cluster.pods.has_listed
        )
        unlisted = cluster.inventory.listing.unlisted
        for name, plugin in self.plugins.items():
            if applies := bool(plugin.points & FILTER_POINTS) and plugin.applies():
                result = self.results[name] = Result.of(plugin, self.passes)
                if unlisted and not result.halt and (gaps := withheld(plugin)):
                    self.results[name] = Result.unknown_on(plugin, self.passes, gaps + result.gaps)
            if has_blind_spots and (gaps := blind_spots(plugin, applies)):
                self.results.setdefault(name, Result.unknown_on(plugin, self.passes, [])).gaps += gaps

        # The plugin that turned the pod down outright, if one did; else the nodes that the filters were run on.
        self.halted_by: Result | None = None
        self.tried = self.nodes.every()
        self.narrowed_by: list[str] = []
        self._outright, self._gated, self._prepared = "", False, list[str]()
        self._absent_node = ""
        self._prefilter()

        self.filters = self._enabled(Point.FILTER)
        self.stops: list[Stop]
        self.stops, self.passed = first_stops([(each.plugin.name, each.passes) for each in self.filters], self.tried)
        self.undecided = self.nodes.none()
        for result in self.filters:
            if result.gaps:
                self.undecided |= result.unknown
        self._remarks: list[str] = []
        # Why the verdict is unknown, where no cell is.
        self.doubt = ""
        self.preemption: Preemption | None = None
        self.verdict = self._judge()

    def _enabled(self, point: Point) -> list[Result]:
        return [self.results[name] for name in self.profile.order[point] if name in self.results]

    def _prefilter(self) -> None:
        for result in self._enabled(Point.PRE_ENQUEUE):
            if hold := result.plugin.hold():
                self._gated = True
                return self._halt(result, hold.reason)
        names: frozenset[str] | None = None
        for name in self.profile.order[Point.PRE_FILTER]:
            self._prepared.append(name)
            if (found := self.results.get(name)) is None:
                continue
            if found.halt:
                return self._halt(found, found.halt.reason)
            if (only := found.plugin.narrow()) is not None:
                self.narrowed_by.append(name)
                names = only if names is None else names & only
                if not names:
                    together = f"(s) [{' '.join(sorted(self.narrowed_by))}] simultaneously"
                    return self._halt(
                        found, f"node(s) didn't satisfy plugin{together if self.narrowed_by[1:] else ' ' + name}"
                    )
                self.tried = self.nodes.named(names)
        if names and self.cluster.rules.absent_node_is_an_error:
            self._absent_node = min(names - self.nodes.number.keys(), default="")
        return None

    def _halt(self, result: Result, reason: str) -> None:
        self.halted_by, self._outright, self.tried = result, reason, self.nodes.none()

    def _judge(self) -> Verdict:
        if self._gated:
            return Verdict.GATED
        if self.error:
            return Verdict.ERROR
        if not len(self.nodes) and self._are_nodes_left_out():
            self.doubt = self.cluster.inventory.why_lacking(Node)
            return Verdict.UNKNOWN
        if self.passed.any():
            return Verdict.FITS if self.feasible.any() else Verdict.UNKNOWN
        for name in self.profile.order[Point.POST_FILTER] if len(self.nodes) else ():
            if name == PREEMPTION:
                self.preemption = self._preempt()
                if self.preemption.viable.any():
                    return Verdict.PREEMPTS if (self.preemption.viable & ~self.undecided).any() else Verdict.UNKNOWN
                if doubt := self._doubt_about(self.preemption):
                    self.doubt = doubt
                    return Verdict.UNKNOWN
                remark = self.preemption.remark
            else:
                remark = self.plugins[name].post_filter(name in self._prepared, self._reached(name))
            self._remarks = [remark.text] if remark.final else [*self._remarks, remark.text]
            if remark.final:
                break
        return Verdict.UNSCHEDULABLE

    def _are_nodes_left_out(self) -> bool:
        recorded = self.cluster.inventory.recorded_message(self.pod) or ""
        referred = any(pod.spec.node_name for pod in self.cluster.pods.records) or "nodes are available" in recorded
        is_left_out = referred or self.pod.origin is not Origin.API or "Node" in self.cluster.inventory.listing.unlisted
        return is_left_out and self.cluster.inventory.lacks(Node)

    def _doubt_about(self, preemption: Preemption) -> str:
        """Preemption found nothing, but might have with priorities that the input lacks."""
        if preemption.ineligible or not preemption.potential.any():
            return ""
        if self.pod.admission and "PriorityClass" in self.pod.admission.lacking:
            return f"it might preempt, but {self.cluster.inventory.why_lacking(PriorityClass)}"
        if self.pod.priority > 0 and self.cluster.pods.has_listed:
            return "it might preempt, but a node's description does not give the priorities of its pods"
        return ""

    def _reached(self, name: str) -> Mask:
        """The nodes on which the scheduler gets as far as this filter."""
        earlier = self.profile.order[Point.FILTER][: (*self.profile.order[Point.FILTER], name).index(name)]
        reached = self.tried.copy()
        for stop in self.stops:
            if stop.plugin in earlier:
                reached &= ~stop.nodes
        return reached

    def _preempt(self) -> Preemption:
        potential, rules = resolvable(self.stops, len(self.nodes)), self.cluster.rules
        if self.halted_by:
            return Preemption(self.cluster, self.pod, self.filters, potential, ~potential)
        if rules.preempts_outside_prefilter:
            potential |= ~self.tried
        hopeless = ~potential if rules.counts_hopeless_outside_prefilter else ~potential & self.tried
        return Preemption(self.cluster, self.pod, self.filters, potential, hopeless)

    @property
    def error(self) -> str:
        """What would end the scheduler's cycle in an error rather than an answer."""
        if self._absent_node:
            return f'nodeinfo not found for node name "{self._absent_node}"'
        return next((stop.refusal.reason for stop in self.stops if stop.refusal.error), "")

    @property
    def feasible(self) -> Mask:
        return self.nodes.none() if self.error else self.passed & ~self.undecided

    @property
    def filter_message(self) -> str:
        """The failure message up to where it turns to preemption."""
        reasons = message.tally(self.stops)
        if self.cluster.rules.counts_nodes_outside_prefilter:
            outside = f"node(s) didn't satisfy plugin(s) [{' '.join(sorted(self.narrowed_by))}]"
            reasons[outside] = int(np.count_nonzero(~self.tried))
        return message.unavailable(len(self.nodes), self._outright or message.histogram(reasons))

    @property
    def message(self) -> str | None:
        if self.verdict is not Verdict.UNSCHEDULABLE:
            return None
        return f"{self.filter_message} {', '.join(self._remarks)}".rstrip() if len(self.nodes) else message.NO_NODES

    @property
    def candidates(self) -> list[Candidate]:
        """Best first, and only where nothing is unknown."""
        return [each for each in self.preemption.candidates if not self.undecided[each.node]] if self.preemption else []

    @property
    def counting(self) -> list[Result]:
        """The results of the plugins that the profile has not turned off."""
        return [result for name, result in self.results.items() if self.profile.runs(name, *FILTER_POINTS)]

    @property
    def classic(self) -> str:
        return message.classic(len(self.nodes), int(np.count_nonzero(self.feasible)), self.counting)

    def reported(self, name: str) -> Mask:
        """The nodes on which the scheduler's own message would stand for this plugin."""
        if self.halted_by:
            return np.full(len(self.nodes), self.halted_by.plugin.name == name)
        nodes = ~self.tried & self.results[name].rejected & (name in self.narrowed_by)
        for stop in self.stops:
            if stop.plugin == name:
                nodes |= stop.nodes
        return nodes

    def score(self, nodes: Ints) -> dict[str, Ints]:
        """Weighted, for each of these nodes in order. A plugin that skips the pod is left out."""
        found = {name: self.plugins[name].score(nodes) for name in self.profile.order[Point.SCORE] if len(nodes)}
        return {name: score * self.profile.weights[name] for name, score in found.items() if score is not None}

    @cached_property
    def scores(self) -> dict[str, Ints]:
        return self.score(np.flatnonzero(self.feasible))

    def evidence(self, name: str, node: int) -> list[Evidence]:
        """Failures first. Where the two trials differ, from the one that the node fails."""
        result = self.results[name]
        if result.halt:
            return [result.halt.evidence]
        failed = (n for n, refusals in enumerate(result.passes) if any(each.nodes[node] for each in refusals))
        found = result.plugin.evidence(node, self.passes.trials[next(failed, 0)])
        found += [gap.evidence for gap in result.gaps if gap.nodes[node]]
        return sorted(found, key=lambda each: (each.outcome is Outcome.PASS, each.outcome is Outcome.UNKNOWN))
