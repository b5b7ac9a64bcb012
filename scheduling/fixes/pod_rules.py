"""Remedies for requests, ports, spreading and pod affinity: changes to the pod that make it ask for less."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from scheduling.diagnosis.near_miss import near, near_misses
from scheduling.engine.decision import Decision
from scheduling.fixes.owners import injected
from scheduling.fixes.remedy import Cost, Remedy, respecified, swapped, without
from scheduling.objects.affinity import PodAffinity, PodAffinityTerm, WeightedPodAffinityTerm
from scheduling.objects.meta import HOSTNAME
from scheduling.objects.pod import Container, Pod, PodSpec, Resources
from scheduling.objects.quantity import display, in_bytes, is_scalar, nanos, units
from scheduling.objects.requests import HostPort, host_ports, pod_requests
from scheduling.objects.selectors import LabelSelector, describe, equalities
from scheduling.plugins.inter_pod_affinity import InterPodAffinity
from scheduling.plugins.node_resources_fit import NodeResourcesFit
from scheduling.plugins.pod_topology_spread import PodTopologySpread
from scheduling.wording import listed


def _each_container(spec: PodSpec, change: Callable[[Container], Container]) -> PodSpec:
    return replace(
        spec, containers=tuple(map(change, spec.containers)), init_containers=tuple(map(change, spec.init_containers))
    )


def _written(resource: str, amount: int) -> str:
    return f"{amount >> 20}Mi" if display(resource, amount).startswith("~") else display(resource, amount)


def _capped(spec: PodSpec, resource: str, cap: int, fixed: frozenset[str]) -> PodSpec:
    """No container asks for more than the cap, so the largest give way first. Devices need limits to match."""

    def lowered(own: Resources | None) -> Resources | None:
        if own is None or units(resource, (own.limits | own.requests).get(resource, "0")) <= cap:
            return own
        entry = {resource: _written(resource, cap)}
        return Resources(own.requests | entry, own.limits | entry if is_scalar(resource) else own.limits)

    return replace(
        _each_container(
            spec, lambda each: each if each.name in fixed else replace(each, resources=lowered(each.resources))
        ),
        resources=lowered(spec.resources),
    )


def _lowered(decision: Decision, spec: PodSpec, resource: str, free: int) -> tuple[PodSpec, int] | None:
    """The largest request that fits, in whole steps, and never nothing."""
    step = (
        nanos(resource.partition("-")[2]) // 10**9
        if resource.startswith("hugepages-")
        else 1 << 20
        if in_bytes(resource)
        else 1
    )

    fixed = injected(decision.pod, decision.cluster.inventory)

    def total(steps: int, pod_level: bool = True) -> int:
        capped = _capped(spec, resource, steps * step, fixed)
        capped = capped if pod_level else replace(capped, resources=None)
        return pod_requests(replace(decision.pod, spec=capped), decision.cluster.rules).get(resource, 0)

    steps = bisect_right(range(1, max(free, 0) // max(step, 1) + 1), free, key=total)
    # A pod-level request must still cover its containers.
    return (
        (_capped(spec, resource, steps * step, fixed), total(steps))
        if steps and total(steps, False) <= total(steps)
        else None
    )


def _renamed(spec: PodSpec, old: str, new: str) -> PodSpec:
    def rename(container: Container) -> Container:
        sides = (container.resources.requests, container.resources.limits) if container.resources else None
        return (
            replace(container, resources=Resources(*({new if k == old else k: v for k, v in s.items()} for s in sides)))
            if sides
            else container
        )

    return _each_container(spec, rename)


def for_resources(decision: Decision, number: int) -> Iterator[Remedy]:
    plugin, spec = decision.plugins["NodeResourcesFit"], decision.pod.spec
    assert isinstance(plugin, NodeResourcesFit)
    changes, least_kept = [], 1.0
    for resource, wanted in plugin.wanted.items():
        free = plugin.free(resource, number, decision.passes.trials[0])
        if wanted <= free:
            continue
        if "/" in resource and not decision.nodes.allocatable(resource).any():
            for name in near(resource, sorted(decision.nodes.records[number].allocatable))[:1]:
                risk = "Little, if this is what was meant."
                yield Remedy(
                    "resource-typo",
                    f"Request {name} instead of {resource}",
                    risk,
                    Cost.EVIDENTLY_MEANT,
                    _renamed(decision.pod.spec, resource, name),
                )
        if resource == "pods" or (found := _lowered(decision, spec, resource, free)) is None:
            return
        spec, least_kept = found[0], min(least_kept, found[1] / wanted)
        changes.append(f"{resource} from {display(resource, wanted)} to {display(resource, found[1])}")
    risk = "If the pod uses more than it requests, it is the first to be throttled or evicted."
    # The deeper the cut, the less likely that the pod can live with it.
    cost = Cost.OWN_WORKLOAD + int(35 * (1 - least_kept)) + Cost.WEAKENS_THE_RULE * (least_kept < 0.25)
    yield Remedy("lower-request", f"Lower the request for {listed(changes)}", risk, cost, spec)


def for_ports(decision: Decision, number: int) -> Iterator[Remedy]:
    pod, pods, here = decision.pod, decision.cluster.pods, decision.passes.trials[0].rows_on(number)
    own = host_ports(pod, decision.cluster.rules)

    def taken(port: HostPort) -> bool:
        return any((holders & here).any() for holders in pods.holding(port).values())

    # On the host's network the port is the one that the program listens on, which the spec does not decide.
    # And a patch finds a port by its number, so it cannot tell TCP from UDP on the same one.
    is_ambiguous = any(len({p.container_port for p in each.ports}) < len(each.ports) for each in pod.spec.containers)
    for port in [] if pod.spec.host_network or is_ambiguous else list(filter(taken, own))[:1]:
        numbers = (n for n in range(max(port.port, 1023) + 1, 65536) if all(n != each.port for each in own))
        if free := next((n for n in numbers if not taken(port._replace(port=n))), None):

            def moved(container: Container, old: int = port.port, new: int = free) -> Container:
                return replace(
                    container,
                    ports=tuple(replace(p, host_port=new) if p.host_port == old else p for p in container.ports),
                )

            risk = "Whatever connects to the old port on the node has to follow."
            yield Remedy(
                "port",
                f"Use host port {free} instead of {port.port}",
                risk,
                Cost.OWN_WORKLOAD + 5,
                _each_container(pod.spec, moved),
            )


def for_spread(decision: Decision, number: int) -> Iterator[Remedy]:
    plugin, pod = decision.plugins["PodTopologySpread"], decision.pod
    assert isinstance(plugin, PodTopologySpread)
    constraints = pod.spec.topology_spread_constraints
    hard = [position for position, each in enumerate(constraints) if each.when_unsatisfiable == "DoNotSchedule"]
    for position, spread in zip(hard, plugin.spreads, strict=False):
        own, skew = constraints[position], int(spread.skew(decision.passes.trials[0])[number])
        labelled, where = spread.domains.labelled[number], f"the spread over {own.topology_key}"
        if labelled and skew <= own.max_skew:
            continue

        def changed(position: int = position, **fields: object) -> PodSpec:
            return respecified(
                pod,
                topology_spread_constraints=swapped(constraints, position, replace(constraints[position], **fields)),
            )

        if labelled and len(plugin.closed_domains(spread)):
            summary = f"Set nodeTaintsPolicy: Honor on {where}"
            yield Remedy(
                "spread-policy",
                summary,
                "Little: the pods stay even over the nodes that they can use.",
                Cost.KEEPS_THE_RULE - 5,
                changed(node_taints_policy="Honor"),
            )
        if labelled and own.node_affinity_policy == "Ignore":
            summary = f"Set nodeAffinityPolicy: Honor on {where}"
            yield Remedy(
                "spread-policy",
                summary,
                "Little: the pods stay even over the nodes that they can use.",
                Cost.KEEPS_THE_RULE,
                changed(node_affinity_policy="Honor"),
            )
        if labelled and spread.too_few_domains and (count := len(spread.counted_domains)):
            summary = f"Lower minDomains of {where} to {count}"
            yield Remedy(
                "min-domains",
                summary,
                "The pods no longer wait for more domains to appear.",
                Cost.OWN_WORKLOAD,
                changed(min_domains=count),
            )
        elif labelled:
            yield Remedy(
                "max-skew",
                f"Raise maxSkew of {where} to {skew}",
                "Losing one domain then takes more of the pods.",
                Cost.WEAKENS_THE_RULE - 5,
                changed(max_skew=skew),
            )
        has_soft_twin = sum(each.topology_key == own.topology_key for each in constraints) > 1
        soft = (
            respecified(pod, topology_spread_constraints=without(constraints, position))
            if has_soft_twin
            else changed(when_unsatisfiable="ScheduleAnyway", min_domains=None)
        )
        yield Remedy(
            "soften-spread",
            f"Make {where} a preference",
            "The pods may end up together in one domain.",
            Cost.WEAKENS_THE_RULE,
            soft,
        )
        return


def _with_side(pod: Pod, attracts: bool, side: PodAffinity) -> PodSpec:
    return respecified(
        pod, affinity=replace(pod.spec.affinity, **{"pod_affinity" if attracts else "pod_anti_affinity": side})
    )


def _better_terms(
    decision: Decision, term: PodAffinityTerm, attracts: bool
) -> Iterator[tuple[str, str, str, int, PodAffinityTerm]]:
    pods, selector = decision.cluster.pods, term.label_selector
    if not attracts and term.topology_key != HOSTNAME:
        summary = f"Keep apart by node instead of by {term.topology_key}"
        yield (
            "narrow-anti-affinity",
            summary,
            "The pods may then share a failure domain.",
            Cost.OWN_WORKLOAD + 5,
            replace(term, topology_key=HOSTNAME),
        )
    if not attracts or selector is None:
        return
    for wanted in equalities(selector.match_labels):
        for miss in list(near_misses(wanted, pods.labels))[:1]:
            labels = {k: v for k, v in selector.match_labels.items() if k != wanted.key} | {miss.key: miss.value}
            better = replace(term, label_selector=LabelSelector(labels, selector.match_expressions))
            yield (
                "affinity-typo",
                f"Seek pods with {miss.found} instead of {wanted}",
                "Little, if this is what was meant.",
                Cost.EVIDENTLY_MEANT,
                better,
            )
    matching = pods.labels.select(selector.requirements) & decision.cluster.bound
    found = sorted(name for name, rows in pods.namespaces.items() if matching[rows].any())
    if (
        len(found) == 1
        and found != [decision.pod.namespace]
        and not term.namespaces
        and term.namespace_selector is None
    ):
        summary = f"Seek pods with {describe(selector)} in namespace {found[0]}"
        yield (
            "affinity-namespace",
            summary,
            "Little, if those are the pods that were meant.",
            Cost.KEEPS_THE_RULE,
            replace(term, namespaces=(found[0],)),
        )


def for_affinity(decision: Decision, number: int) -> Iterator[Remedy]:
    plugin, pod, trial = decision.plugins["InterPodAffinity"], decision.pod, decision.passes.trials[0]
    assert isinstance(plugin, InterPodAffinity)
    lonely = any(plugin.terms.failures(each)[0][number] for each in decision.passes.trials)
    side = pod.spec.affinity.pod_affinity if lonely else pod.spec.affinity.pod_anti_affinity
    failing = [
        n
        for n, each in enumerate(plugin.terms.wanted if lonely else plugin.terms.avoided)
        if lonely or each.under(trial)[number]
    ]
    for position in failing:
        term = side.required[position]
        for kind, summary, risk, cost, better in _better_terms(decision, term, lonely):
            yield Remedy(
                kind,
                summary,
                risk,
                cost,
                _with_side(pod, lonely, replace(side, required=swapped(side.required, position, better))),
            )
        soft = PodAffinity(without(side.required, position), (*side.preferred, WeightedPodAffinityTerm(100, term)))
        rule = "affinity to" if lonely else "anti-affinity against"
        summary = f"Make the {rule} {describe(term.label_selector)} a preference"
        risk = (
            "The pod may run far from the pods that it needs."
            if lonely
            else "Pods that should be apart may share a node, and fail together."
        )
        yield Remedy("soften-pod-affinity", summary, risk, Cost.WEAKENS_THE_RULE, _with_side(pod, lonely, soft))
