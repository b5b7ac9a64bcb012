"""Plays rollouts against the cluster. Each pod that finds a node counts against the next."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from scheduling.engine.decision import Decision
from scheduling.engine.placement import Move, moves_for
from scheduling.index.arrays import NOWHERE
from scheduling.index.cluster import Cluster
from scheduling.manifests.expansion import Rollout
from scheduling.manifests.rollouts import Step
from scheduling.objects.pod import Pod

Decide = Callable[[Cluster, Pod], Decision]


class Turn(NamedTuple):
    """A pod's last attempt: after how many moves it came, and which of how many it is in its rollout."""

    pod: Pod
    moves: int
    position: int
    rollout: Rollout


class Plan:
    def __init__(self, cluster: Cluster, rollouts: Sequence[Rollout], decide: Decide) -> None:
        self._base = self._cluster = cluster
        self._decide = decide
        self._moves: list[Move] = []
        self._cursor = 0, cluster
        self._rows = {id(pod): row for row, pod in enumerate(cluster.pods.records)} if rollouts else {}
        self.turns: dict[str, Turn] = {}
        self.deleted: set[str] = set()
        self._created: dict[int, int] = {}
        # A rollout that is stuck gets another go after the others, which may have brought what it waits for.
        ranked = sorted(rollouts, key=lambda each: -max((pod.priority for pod in each.pods), default=0))
        active, before = [self._play(each) for each in ranked], -1
        while active and len(self._moves) > before:
            before = len(self._moves)
            active = [game for game in active if next(game, False)]

    def _play(self, rollout: Rollout) -> Iterator[bool]:
        """Yields each time that it can get no further."""
        waiting: list[tuple[int, Step]] = []
        created = 0
        for step in rollout.steps:
            while created - len(waiting) < step.needs:
                count, waiting = len(waiting), self._retry(waiting, rollout)
                if len(waiting) == count:
                    yield True
            self._delete(step.delete)
            if step.create:
                created = self._created[id(rollout)] = created + 1
                waiting += [] if self._try(created, step, rollout) else [(created, step)]
        while waiting := self._retry(waiting, rollout):
            yield True

    def _retry(self, waiting: list[tuple[int, Step]], rollout: Rollout) -> list[tuple[int, Step]]:
        return [(position, step) for position, step in waiting if not self._try(position, step, rollout)]

    def _try(self, position: int, step: Step, rollout: Rollout) -> bool:
        pod = step.create
        assert pod is not None
        if pod.key in self.turns and self.turns[pod.key][:2] == (pod, len(self._moves)):
            return False
        self.turns[pod.key] = Turn(pod, len(self._moves), position, rollout)
        decision = self._decide(self._cluster, pod)
        if moves := moves_for(decision, self._rows[id(pod)]):
            self._apply(moves)
            self._delete(step.then_delete)
        return bool(moves)

    def _delete(self, pods: Sequence[Pod]) -> None:
        self.deleted.update(pod.key for pod in pods)
        by_key = self._base.tables.inventory.of(Pod)
        self._apply([Move(self._rows[id(by_key[pod.key])], NOWHERE) for pod in pods])

    def _apply(self, moves: list[Move]) -> None:
        self._moves += moves
        self._cluster = Move.apply(self._cluster, moves)

    def cluster_at(self, turn: Turn) -> Cluster:
        """Rebuilt from the moves, since a copy for each of thousands of replicas would fill the memory."""
        done, cluster = self._cursor if self._cursor[0] <= turn.moves else (0, self._base)
        cluster = Move.apply(cluster, self._moves[done : turn.moves])
        self._cursor = turn.moves, cluster
        return cluster

    def describe(self, pod: Pod) -> str:
        """Where the pod comes from, in a sentence or two."""
        _, _, position, rollout = self.turns[pod.key]
        total, manifest = rollout.size, rollout.manifest
        if isinstance(manifest, Pod):
            return "This pod is a manifest. It does not exist yet."
        text = f"Pod {position:,} of {total:,} that {manifest.kind} {manifest.name} would create, each in turn."
        never = total - self._created[id(rollout)]
        return text + (f" The rollout stalls, so {never:,} more would not be created." if never else "")
