"""Runs a scenario, and says how it ended."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from scheduling.diagnosis.waiting import is_unserved
from scheduling.engine.decision import Decision
from scheduling.engine.scheduler import Scheduler
from scheduling.errors import InputError
from scheduling.objects.config import ServerVersion
from scheduling.objects.inventory import Inventory
from scheduling.objects.node import Node
from scheduling.objects.pod import Pod
from scheduling.simulation import node_steps, steps, workload_steps
from scheduling.simulation.checking import check
from scheduling.simulation.node_changes import node_changes
from scheduling.simulation.queue import Queue
from scheduling.simulation.result import End, Result
from scheduling.simulation.world import Progress, World
from scheduling.wording import counted, listed

# The share of the progress bar that goes to the steps. The rest goes to the messages of the pods left pending.
STEPS_SHARE = 0.9


class Simulation(NamedTuple):
    result: Result
    after: Inventory


def quietly(what: str, share: float) -> None:
    pass


def carry_out(world: World, step: steps.Step, progress: Progress) -> None:
    state = world.state
    changes = node_changes(step, state.inventory.of(Node), state.now)
    pairs = [(before, after) for before, after in changes if after]
    nodes = [after for _, after in pairs]
    match step:
        case steps.LoseNode() | steps.LoseZone():
            node_steps.lose(world, nodes)
            if note := node_steps.slow_evictions(({**state.owners.of(Node)} | {n.name: n for n in nodes}).values()):
                world.notes[note] = None
        case steps.Drain():
            node_steps.drain(world, nodes, progress)
        case steps.DeleteNode():
            node_steps.delete(world, [before for before, _ in changes])
        case steps.AddNodes():
            node_steps.add(world, pairs)
        case steps.Cordon() | steps.Uncordon():
            state.retaint(nodes)
        case steps.Label() | steps.Taint():
            node_steps.change(world, pairs)
        case steps.Scale():
            workload_steps.scale(world, step)
        case steps.AddPods():
            workload_steps.add_copies(world, workload_steps.example(state, step.like), step.count)
        case steps.Apply():
            workload_steps.apply(world, step)
        case steps.EditPod():
            workload_steps.edit(world, step)
        case steps.DeletePod():
            workload_steps.delete(world, step)
        case steps.Profile():
            workload_steps.switch_profile(world, step)


def play(scheduler: Scheduler, scenario: Sequence[steps.Step], progress: Progress = quietly) -> World:
    world, scenario = World(scheduler), scenario or [steps.Schedule()]
    for number, step in enumerate(scenario):

        def report(what: str, share: float, number: int = number, title: str = str(step)) -> None:
            progress(title, (number + share) / len(scenario))

        report("", 0)
        try:
            carry_out(world, step, report)
        except InputError as error:
            raise InputError(f"Step {number + 1}: {error}") from None
        # A drain has let the cluster settle, round by round.
        if (step.settle or number == len(scenario) - 1) and not isinstance(step, steps.Drain):
            Queue(world, report).settle()
    return world


def why_pending(decision: Decision) -> str:
    if is_unserved(decision):
        return f"No scheduler named {decision.pod.spec.scheduler_name} is known to be running."
    halt = decision.halted_by and decision.halted_by.halt
    return decision.message or decision.error or decision.doubt or (halt.reason if halt else decision.filter_message)


def conclude(world: World, progress: Progress = quietly) -> Result:
    """Each pod that is left waiting is tried once more, so that its message is as of the end."""
    state, messages, held = world.state, dict[bytes, str](), []
    for number, key in enumerate(world.waiting):
        progress("Explaining the pods left pending", number / len(world.waiting))
        pod = state.get(Pod, key)
        assert pod is not None
        if earlier := world.held_by(pod):
            held.append(pod)
            message = f"Its StatefulSet does not create it until {earlier} is ready."
        else:
            message = messages.get(alike := pod.shape) or messages.setdefault(alike, why_pending(state.decide(pod)))
        world.fates[key] = replace(world.fates[key], end=End.HELD if earlier else End.PENDING, message=message)
    for pod in held:
        state.remove(pod)
    return Result(tuple(world.fates.values()), tuple(world.blockages), tuple(_notes(world)))


def _notes(world: World) -> list[str]:
    notes = list(world.notes)
    if unsure := [fate.pod for fate in world.fates.values() if fate.is_unsure]:
        notes.append(
            f"The input lacks something that decides where {listed(unsure)} can go, such as claims or volumes. "
            "They were placed as if it did not matter."
        )
    if astray := [fate.pod for fate in world.fates.values() if fate.node and fate.message]:
        notes.append(f"Nothing keeps {listed(astray)} off an unreachable node. A pod placed there cannot start.")
    never = sum(step.create is not None for rollout in world.rollouts for step in rollout.steps)
    if never := never + sum(each.missing for each in world.under_way.values() if each.has_moved):
        notes.append(f"A rollout stalls, so {counted(never, 'more pod')} would not be created.")
    if world.state.cluster.pods.has_listed:
        notes.append("A node's description does not name the owners of its pods, so those count as having none.")
    return notes


def simulate(scheduler: Scheduler, scenario: Sequence[steps.Step], progress: Progress = quietly) -> Simulation:
    check(scheduler, scenario)
    world = play(scheduler, scenario, lambda what, share: progress(what, STEPS_SHARE * share))
    result = conclude(world, lambda what, share: progress(what, STEPS_SHARE + (1 - STEPS_SHARE) * share))
    # The nodes that told the version may have been deleted.
    version = [ServerVersion(git_version=str(scheduler.version))] if scheduler.version else []
    return Simulation(result, world.state.inventory.changed(version))
