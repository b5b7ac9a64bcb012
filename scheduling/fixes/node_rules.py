"""Remedies for cordons, taints, selectors and gates: the rules that look at the node alone."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from scheduling.diagnosis.annotations import unheeded_tolerations
from scheduling.diagnosis.near_miss import near, near_misses, required_labels
from scheduling.engine.decision import Decision
from scheduling.fixes.kubectl import kubectl, named
from scheduling.fixes.remedy import Cost, Edit, Remedy, respecified, swapped
from scheduling.objects.affinity import NodeAffinity, PreferredSchedulingTerm
from scheduling.objects.meta import Labels, Namespace
from scheduling.objects.node import CORDON, Node, Taint
from scheduling.objects.pod import Pod, PodSpec, Toleration
from scheduling.objects.selectors import NodeSelector, NodeSelectorTerm, Requirement, equalities
from scheduling.wording import listed


def _untainted(node: Node, taint: Taint) -> Node:
    kept = tuple(each for each in node.spec.taints if (each.key, each.effect) != (taint.key, taint.effect))
    return replace(node, spec=replace(node.spec, taints=kept))


def _is_systems(key: str) -> bool:
    """Set by Kubernetes or the cloud to state a fact, so that changing it would be a lie, and would not last."""
    return key.partition("/")[0].endswith(("kubernetes.io", "k8s.io")) and not key.startswith("node-role.")


def for_gates(decision: Decision, number: int) -> Iterator[Remedy]:
    gates = listed([gate.name for gate in decision.pod.spec.scheduling_gates])
    risk = "The controller that set the gate has not agreed, so this may bypass a quota or a dependency."
    yield Remedy(
        "ungate",
        f"Remove the scheduling gate {gates}",
        risk,
        Cost.SHARED_NODE,
        respecified(decision.pod, scheduling_gates=()),
    )


def for_cordon(decision: Decision, number: int) -> Iterator[Remedy]:
    node = decision.nodes.records[number]
    open_again = _untainted(replace(node, spec=replace(node.spec, unschedulable=False)), CORDON)
    risk = "Someone cordoned it for a reason, and other pods will go there too."
    command = kubectl("uncordon", named(node))
    yield Remedy(
        "uncordon", f"Uncordon {node.name}", risk, Cost.SHARED_NODE, None, (Edit(node, open_again),), (command,)
    )


def _intent(pod: Pod, taint: Taint) -> tuple[int, str]:
    """What tolerating the taint costs, by the signs that the pod was meant for such nodes, and the risk."""
    if any(each.tolerates(taint) for each in unheeded_tolerations(pod)):
        return Cost.EVIDENTLY_MEANT, "None: the pod's old annotation already asks for this."
    defaulted = taint.key.startswith("node.kubernetes.io/")
    keys = [each.key for each in pod.spec.tolerations]
    if not defaulted and near(taint.key, keys):
        return Cost.EVIDENTLY_MEANT, "Little: the pod tolerates nearly this key already."
    values = [each.value for each in pod.spec.tolerations if each.key == taint.key]
    if not defaulted and (taint.value in values or "" in values or near(taint.value, values)):
        return Cost.EVIDENTLY_MEANT, "Little: the pod tolerates nearly this taint already."
    selected = any(
        each.key == taint.key or (taint.value and taint.value in each.values)
        for each in required_labels(pod)
        if each.operator in ("In", "Exists")
    )
    if selected or any(taint.key in container.requests for container in pod.spec.containers):
        return Cost.KEEPS_THE_RULE, "Little: the pod already asks for these nodes."
    if defaulted or taint.key.startswith("node-role.kubernetes.io/"):
        return (
            Cost.AGAINST_INTENT + Cost.DISRUPTS_OTHERS,
            "The taint marks an unhealthy or control-plane node, where ordinary pods should not run.",
        )
    return Cost.AGAINST_INTENT, "Those nodes are set aside for something else. Ask their owner first."


def for_taints(decision: Decision, number: int) -> Iterator[Remedy]:
    pod, node = decision.pod, decision.nodes.records[number]
    taint = next(each for each in node.spec.taints if each.forbids and not pod.tolerates(each))
    if taint.key != CORDON.key or not node.spec.unschedulable:
        toleration = Toleration(taint.key, "Equal" if taint.value else "Exists", taint.value, taint.effect)
        cost, risk = _intent(pod, taint)
        yield Remedy(
            "tolerate",
            f"Tolerate {taint}",
            risk,
            cost,
            respecified(pod, tolerations=(*pod.spec.tolerations, toleration)),
        )
    if not taint.key.partition("/")[0].endswith("kubernetes.io"):
        summary, risk = (
            f"Remove the taint {taint} from {node.name}",
            "Any pod may then take the node that was set aside.",
        )
        command = kubectl("taint", "nodes", "--", node.name, f"{taint.key}:{taint.effect}-")
        yield Remedy(
            "untaint", summary, risk, Cost.AGAINST_INTENT + 20, None, (Edit(node, _untainted(node, taint)),), (command,)
        )


def _with_affinity(pod: Pod, affinity: NodeAffinity) -> PodSpec:
    return respecified(pod, affinity=replace(pod.spec.affinity, node_affinity=affinity))


def _rewritten(pod: Pod, old: Requirement, new: Requirement | None) -> PodSpec:
    """With one requirement replaced or dropped, in the selector if it is there, else in every term that has it."""
    selector = pod.spec.node_selector or {}
    if old in equalities(selector):
        kept = {key: value for key, value in selector.items() if key != old.key}
        return respecified(pod, node_selector=kept | ({new.key: new.values[0]} if new else {}) or None)
    affinity = pod.spec.affinity.node_affinity
    terms = affinity.required.node_selector_terms if affinity.required else ()
    for position, term in enumerate(terms):
        expressions = (new if each == old else each for each in term.match_expressions)
        terms = swapped(terms, position, replace(term, match_expressions=tuple(filter(None, expressions))))
    return _with_affinity(pod, replace(affinity, required=NodeSelector(terms)))


def _labelled(node: Node, wanted: Requirement) -> Iterator[Remedy]:
    if wanted.operator not in ("In", "Exists") or _is_systems(wanted.key) or wanted.fault():
        return
    value, old = (*wanted.values, "")[0], node.labels.get(wanted.key)
    after = replace(node, metadata=replace(node.metadata, labels=node.labels | {wanted.key: value}))
    risk = "Other pods may select this label too, and a replaced node will not have it."
    risk = risk if old is None else f"It overwrites {wanted.key}={old}, which other pods may rely on."
    command = kubectl("label", "--overwrite", named(node), f"{wanted.key}={value}")
    cost = Cost.SHARED_NODE + 30 * (old is not None)
    yield Remedy(
        "label", f"Label {node.name} with {wanted.key}={value}", risk, cost, None, (Edit(node, after),), (command,)
    )


def _in_namespace(remedy: Remedy, namespace: Namespace, old: Requirement, new: Requirement | None) -> Remedy:
    """The same change, made where the selector comes from."""
    labels: Labels = {key: value for key, value in namespace.node_selector.items() if key != old.key}
    text = ",".join(f"{key}={value}" for key, value in (labels | ({new.key: new.values[0]} if new else {})).items())
    marks = namespace.metadata.annotations
    field, annotation = (
        ("openshift_node_selector", "openshift.io")
        if marks.openshift_node_selector
        else ("node_selector", "scheduler.alpha.kubernetes.io")
    )
    after = replace(namespace, metadata=replace(namespace.metadata, annotations=replace(marks, **{field: text})))
    command = kubectl("annotate", "--overwrite", named(namespace), f"{annotation}/node-selector={text}")
    summary, risk = f"{remedy.summary} in namespace {namespace.name}", "It applies to every new pod of the namespace."
    return Remedy(
        "namespace-selector",
        summary,
        risk,
        remedy.cost,
        remedy.spec,
        (Edit(namespace, after),),
        (command,),
        inherited=True,
    )


def _closest_term(decision: Decision, number: int) -> NodeSelectorTerm | None:
    required, labels = decision.pod.spec.affinity.node_affinity.required, decision.nodes.records[number].labels
    if required is None or decision.nodes.matching(required)[number]:
        return None

    def unmet(term: NodeSelectorTerm) -> int:
        return 9 * bool(term.match_fields or term.fault()) + sum(
            not e.accepts(labels.get(e.key)) for e in term.match_expressions
        )

    return min(required.node_selector_terms, key=unmet, default=NodeSelectorTerm())


def for_selector(decision: Decision, number: int) -> Iterator[Remedy]:
    pod, node = decision.pod, decision.nodes.records[number]
    selector, term = equalities(pod.spec.node_selector or {}), _closest_term(decision, number)
    namespace = decision.cluster.inventory.of(Namespace).get(pod.namespace)
    unmet = [e for e in (*selector, *(term.match_expressions if term else ())) if not e.accepts(node.labels.get(e.key))]
    for old in unmet[:1]:
        misses = (
            each.found for each in near_misses(old, decision.nodes.labels) if node.labels.get(each.key) == each.value
        )
        options: list[tuple[str, Requirement | None, str, int]] = [
            ("selector-typo", found, "Little, if this is what was meant.", Cost.EVIDENTLY_MEANT)
            for found in list(misses)[:1]
        ]
        if not options and old.operator == "In" and old.key in node.labels:
            values = (() if old in selector else old.values) + (node.labels[old.key],)
            options.append(
                (
                    "selector-value",
                    replace(old, values=values),
                    "The pod may really need the value that it asks for.",
                    Cost.OWN_WORKLOAD + 5,
                )
            )
        if old in selector:
            options.append(
                (
                    "selector-drop",
                    None,
                    "The pod may then run on nodes that it was kept from on purpose.",
                    Cost.WEAKENS_THE_RULE + 5,
                )
            )
        for kind, new, risk, cost in options:
            summary = f"Select {new} instead of {old}" if new else f"Stop selecting {old}"
            remedy = Remedy(kind, summary, risk, cost, _rewritten(pod, old, new))
            inherited = namespace and old in selector and old in equalities(namespace.node_selector)
            yield _in_namespace(remedy, namespace, old, new) if namespace and inherited else remedy
        yield from _labelled(node, old)
    affinity = pod.spec.affinity.node_affinity
    if term is not None and affinity.required and not pod.belongs_to_node and not set(unmet) & set(selector):
        wishes = (
            PreferredSchedulingTerm(100, each) for each in affinity.required.node_selector_terms if not each.fault()
        )
        spec = _with_affinity(pod, NodeAffinity(None, (*affinity.preferred, *wishes)))
        risk = "The pod may then run on nodes that it was kept from on purpose."
        yield Remedy(
            "soften-node-affinity",
            "Make the required node affinity a preference",
            risk,
            Cost.WEAKENS_THE_RULE + 5,
            spec,
        )
