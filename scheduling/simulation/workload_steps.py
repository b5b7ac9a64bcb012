"""Steps that scale, apply, edit and delete, and the one that changes the scheduler."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

from msgspec.structs import replace

from scheduling.engine.profile import configuration
from scheduling.errors import InputError
from scheduling.fixes.patches import Json
from scheduling.index.nodes import NodeTable
from scheduling.manifests import rollouts
from scheduling.manifests.admission import admit
from scheduling.manifests.expansion import expand
from scheduling.objects.config import KubeSchedulerConfiguration, PluginArgs, PluginConfig, ProfileConfig
from scheduling.objects.inventory import LONG_AGO, Inventory
from scheduling.objects.kinds import CONFIGURATION, KINDS
from scheduling.objects.meta import Object, Origin
from scheduling.objects.node import Node
from scheduling.objects.ownership import owner_of, workload_of
from scheduling.objects.pod import DEFAULT_SCHEDULER, Pod
from scheduling.objects.storage import PersistentVolume, PersistentVolumeClaim
from scheduling.objects.workloads import (
    UNSTATED,
    DaemonSetSpec,
    Deployment,
    DeploymentSpec,
    JobSpec,
    PodTemplate,
    StatefulSet,
    Strategy,
    TemplatedSpec,
    Workload,
)
from scheduling.simulation import daemons, names, node_steps, steps
from scheduling.simulation.patching import patched
from scheduling.simulation.replicas import copies, first_to_go, ordinal, planned, replica
from scheduling.simulation.result import Cause
from scheduling.simulation.state import State
from scheduling.simulation.under_way import UnderWay
from scheduling.simulation.world import Rolling, World
from scheduling.wording import listed

STRATEGIES = ("LeastAllocated", "MostAllocated")


def _owner(inventory: Inventory, workload: str) -> Workload | None:
    namespace, kind, name = workload.split("/", 2)
    found = inventory.of(KINDS[kind]).get(f"{namespace}/{name}") if kind in KINDS else None
    return found if isinstance(found, Workload) else None


def _example(state: State, workload: str, members: Sequence[Pod]) -> Pod:
    """The newest pod, which also shows what webhooks add. Without any, one from the template."""
    if members:
        return max(reversed(members), key=lambda pod: pod.metadata.creation_timestamp or LONG_AGO)
    if (owner := _owner(state.inventory, workload)) and isinstance(owner.spec, TemplatedSpec):
        owner = replace(owner, spec=replace(owner.spec, replicas=1))
    for step in rollouts.rollout(owner, [], NodeTable(state.inventory.of(Node).values())) if owner else ():
        if step.create and step.create.spec.containers:
            pod = admit(step.create, state.inventory, state.rules)
            return replace(pod, metadata=replace(pod.metadata, uid="template"))
    raise InputError(f"{workload} has no pod to copy, and no template to make one from.")


def example(state: State, like: str) -> Pod:
    """`like` names a pod or a workload."""
    pods, workloads = state.inventory.of(Pod), names.workloads(state.inventory)
    key = like if like in pods else names.find("pod or workload", like, [*pods, *workloads])
    return pods.get(key) or _example(state, key, workloads[key])


def add_copies(world: World, pod: Pod, count: int) -> None:
    for each in list(islice(copies(pod, world.state), count)):
        world.add(each)


def _under_way(world: World, workload: str) -> UnderWay | None:
    """A Deployment that is changed in mid-rollout leaves its plan, and is steered from there on."""
    if "/Deployment/" in workload and (rollout := world.rolling(workload)):
        inventory, later = world.state.inventory, [step.create for step in rollout.steps if step.create]
        members, made = names.workloads(inventory).get(workload, []), set(rollout.created)
        new, old = ([pod for pod in members if (pod.key in made) is is_new] for is_new in (True, False))
        spec = owner.spec if isinstance(owner := _owner(inventory, workload), Deployment) else DeploymentSpec()
        if spec.replicas == UNSTATED:
            # An edit has replaced the waiting pods outside its plan.
            spec = replace(spec, replicas=len(made) + len(later) + sum(not pod.spec.node_name for pod in old))
        world.rollouts.remove(rollout)
        if example := next(chain(later, new), None):
            world.under_way[workload] = UnderWay(spec, example, old, new)
    return world.under_way.get(workload)


def _cut_short(rollout: Rolling, replicas: int) -> None:
    """Ordinals that are no longer wanted are not rolled, nor waited for."""
    rollout.created = [key for key in rollout.created if int(key.rpartition("-")[2]) < replicas]
    rollout.unplaced &= set(rollout.created)
    rollout.steps = deque(step for step in rollout.steps if step.create and ordinal(step.create) < replicas)
    for done, step in enumerate(rollout.steps, len(rollout.created)):
        step.needs = min(step.needs, done)


def scale(world: World, step: steps.Scale) -> None:
    state = world.state
    workloads = names.workloads(state.inventory)
    members = workloads[workload := names.find("workload", step.workload, workloads)]
    steered = _under_way(world, workload)
    if owner := _owner(state.inventory, workload):
        field = "parallelism" if isinstance(owner.spec, JobSpec) else "replicas"
        state.put([owner := replace(owner, spec=replace(owner.spec, **{field: step.replicas}))])
    if steered:
        return steered.scale(world, step.replicas)
    rollout = world.rolling(workload)
    if rollout and "/StatefulSet/" in workload:
        _cut_short(rollout, step.replicas + (owner.spec.ordinals.start if isinstance(owner, StatefulSet) else 0))
    if step.replicas > len(members):
        rolled = [pod for pod in members if rollout and pod.key in rollout.created]
        add_copies(world, _example(state, workload, rolled or members), step.replicas - len(members))
    for pod in first_to_go(members)[: len(members) - step.replicas] if step.replicas < len(members) else ():
        if not pod.is_terminating:
            world.remove(pod, Cause.SCALED_DOWN)
    return None


def with_manifests(inventory: Inventory, manifests: Sequence[Object], force: bool = False) -> Inventory:
    """Whatever they were exported from, they are applied as if they were new."""
    put: list[Object] = []
    workloads: list[Pod | Workload] = []
    for each in manifests:
        exists = each.key in inventory.of(type(each))
        if isinstance(each, Pod):
            fresh = Pod(each.api_version, replace(each.metadata, deletion_timestamp=None), Origin.MANIFEST, each.spec)
            workloads.append(fresh if each.is_unsaved else replace(fresh, spec=replace(each.spec, node_name="")))
        elif isinstance(each, Workload):
            workloads.append(replace(each, origin=Origin.MANIFEST))
        elif force or not (exists and isinstance(each, PersistentVolume | PersistentVolumeClaim)):
            is_new = not exists and each.is_unsaved and not isinstance(each, (Node, *CONFIGURATION))
            put.append(replace(each, origin=Origin.MANIFEST if is_new else Origin.API))
    old = [each for kind in CONFIGURATION if kind in map(type, put) for each in inventory.of(kind).values()]
    changed = inventory.changed(put, old)
    changed.manifests = workloads
    return changed


def _takes_as_new_strategy(world: World, manifest: Object) -> bool:
    """A Deployment that differs in nothing else starts no rollout. One that is under way goes on by the new rules."""
    known = world.state.get(Deployment, manifest.key)
    if not (known and isinstance(manifest, Deployment)) or manifest.spec == known.spec:
        return False
    if manifest.spec != replace(known.spec, strategy=manifest.spec.strategy):
        return False
    world.state.put([replace(known, spec=manifest.spec)])
    if rollout := _under_way(world, f"{known.namespace}/Deployment/{known.name}"):
        rollout.steer(manifest.spec)
    return True


def apply(world: World, step: steps.Apply) -> None:
    others = [each for each in step.manifests if not isinstance(each, Node) and not _takes_as_new_strategy(world, each)]
    old, nodes = world.state.inventory, [each for each in step.manifests if isinstance(each, Node)]
    given = with_manifests(old, others, step.force)
    new, started = expand(given, world.state.rules, (pod for pod in given.of(Pod).values() if pod.is_unsaved))
    world.state.reset(new)
    world.call_off({rollout.workload for rollout in started})
    for rollout in started:
        world.roll(rollout.steps)
    nodes = [replace(each, origin=Origin.API) for each in nodes]
    # A manifest for a node that exists says nothing of its status.
    known = [(was, replace(each, status=was.status)) for each in nodes if (was := old.of(Node).get(each.name))]
    if known:
        node_steps.change(world, known)
    if fresh := [each for each in nodes if each.name not in old.of(Node)]:
        world.state.put(fresh)
        daemons.reconcile(world, [(Node(), each) for each in fresh])


def _roll_siblings(world: World, running: list[Pod], edited: dict[str, Pod]) -> Iterator[rollouts.Step]:
    state, first = world.state, running[0]
    owner = owner_of(first, state.owners)
    if workload_of(first, state.owners).startswith("Deployment/"):
        spec = replace(owner.spec if isinstance(owner, Deployment) else DeploymentSpec(), replicas=len(running))
        new = [planned(replica(edited[pod.key], f"{pod.name}-next", state), state) for pod in running]
        yield from rollouts.rolling(spec, running, iter(new))
    elif first.owner_kind in ("StatefulSet", "DaemonSet"):
        strategy = owner.spec.update_strategy if owner and isinstance(owner.spec, DaemonSetSpec) else Strategy()
        first_rolled = strategy.rolling_update.partition
        rolled = [
            pod for pod in running if strategy.type != "OnDelete" and (not first_rolled or ordinal(pod) >= first_rolled)
        ]
        for done, pod in enumerate(sorted(rolled, key=ordinal, reverse=True)):
            yield rollouts.Step(planned(replica(edited[pod.key], pod.name, state), state), [pod], needs=done)


def _edit_template(state: State, owner: Workload | None, patch: Json) -> None:
    # The patch may name a container that only a webhook adds.
    with suppress(InputError):
        if owner and isinstance(owner.spec, TemplatedSpec):
            pod = patched(Pod(metadata=owner.spec.template.metadata, spec=owner.spec.template.spec), patch)
            state.put([replace(owner, spec=replace(owner.spec, template=PodTemplate(pod.metadata, pod.spec)))])


def edit(world: World, step: steps.EditPod) -> None:
    """With its siblings, it is the template that changes: those that wait are replaced, and the others rolled."""
    state = world.state
    inventory = state.inventory

    def changed(pod: Pod) -> Pod:
        return admit(patched(pod, step.patch), inventory, state.rules)

    pod = inventory.of(Pod)[names.find("pod", step.pod, inventory.of(Pod))]
    workload = f"{pod.namespace}/{workload_of(pod, inventory)}"
    if step.siblings and (rollout := _under_way(world, workload)):
        rollout.change_template(world, changed(rollout.example))
        _edit_template(state, owner_of(pod, inventory), step.patch)
        return
    members = (names.workloads(inventory).get(workload) if step.siblings else None) or [pod]
    edited = {each.key: changed(each) for each in members}
    running = [each for each in members if each.spec.node_name and step.siblings and each.controller]
    for each in members:
        if not (each.spec.node_name and step.siblings and each.controller):
            world.recreate(each, edited[each.key], Cause.EDITED)
    for later in (each for rollout in world.rollouts for each in rollout.steps if step.siblings and pod.controller):
        if later.create and (later.create.namespace, later.create.controller) == (pod.namespace, pod.controller):
            later.create = changed(later.create)
            state.expect([later.create])
    if step.siblings:
        _edit_template(state, owner_of(pod, inventory), step.patch)
    if running:
        world.roll(list(_roll_siblings(world, running, edited)))


def delete(world: World, step: steps.DeletePod) -> None:
    pods = world.state.inventory.of(Pod)
    pod = pods[names.find("pod", step.pod, pods)]
    if world.is_cut_off(pod.key):
        world.notes[f"{pod.key} is on an unreachable node, so deleting it takes --force."] = None
    if step.replace and pod.controller and not pod.is_finished:
        world.evict(pod, Cause.DELETED)
    else:
        workload = f"{pod.namespace}/{workload_of(pod, world.state.owners)}"
        # Its rollout would make another.
        if workload in world.under_way and pod.key in world.under_way[workload].new:
            world.call_off({workload})
        world.remove(pod, Cause.DELETED)


def with_profile(config: KubeSchedulerConfiguration, name: str) -> KubeSchedulerConfiguration:
    """The default scheduler takes on another profile's plugins, or another way to score resources."""
    profiles = {each.scheduler_name: each for each in config.profiles or (ProfileConfig(),)}
    chosen = profiles.get(name) or profiles.get(DEFAULT_SCHEDULER, ProfileConfig())
    if name not in profiles:
        if name not in STRATEGIES:
            raise InputError(f"There is no profile {name}. There are {listed([*profiles, *STRATEGIES], 12)}.")
        given = {each.name: each.args for each in chosen.plugin_config}
        args = given.get("NodeResourcesFit", PluginArgs())
        given["NodeResourcesFit"] = replace(args, scoring_strategy=replace(args.scoring_strategy, type=name))
        chosen = replace(chosen, plugin_config=tuple(PluginConfig(*each) for each in given.items()))
    profiles[DEFAULT_SCHEDULER] = replace(chosen, scheduler_name=DEFAULT_SCHEDULER)
    return replace(config, profiles=tuple(profiles.values()))


def switch_profile(world: World, step: steps.Profile) -> None:
    world.state.put([with_profile(configuration(world.state.inventory), step.name)])
