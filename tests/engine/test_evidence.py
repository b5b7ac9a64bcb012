"""What each rule says was wanted, what is there, and who is in the way."""

import pytest

from scheduling.plugins.evidence import Blocker, Meter
from tests.builders import (
    REQUIRED,
    STORAGE,
    ZONE,
    claim,
    container,
    decide,
    evidence,
    make,
    mounts,
    node,
    node_terms,
    pod,
    pod_rule,
    rejected,
    spread,
    storage_class,
    taint,
    volume,
)  # fmt: skip


def test_every_rule_is_evaluated_after_another_has_failed():
    decision = decide(
        node("a", unschedulable=True, taints=[taint("x")]), pod(requests={"cpu": "5"}, nodeSelector={"k": "v"})
    )
    assert (
        decision.classic
        == "0/1 nodes: 1 MatchNodeSelector, 1 NodeUnschedulable, 1 PodFitsResources, 1 PodToleratesNodeTaints"
    )
    assert decision.message.startswith("0/1 nodes are available: 1 node(s) were unschedulable. ")


def test_a_gated_pod_still_gets_its_matrix():
    decision = decide(node("a"), pod(requests={"cpu": "5"}, schedulingGates=[{"name": "quota"}]))
    assert (decision.verdict, rejected(decision)) == ("gated", {"SchedulingGates": ["a"], "NodeResourcesFit": ["a"]})


def test_a_pod_that_names_a_node_which_does_not_exist():
    decision = decide(node("a"), pod(nodeName="b"))
    assert decision.classic == "0/1 nodes: 1 HostName"
    assert evidence(decision, "NodeName", "a").notes == ("The input has no node named b.",)


def test_taint_beside_the_toleration_that_nearly_matches():
    found = evidence(
        decide(node("a", taints=[taint("team", "ml")]), pod(tolerations=[taint("team", "web")])), "TaintToleration", "a"
    )
    assert (found.wanted, found.actual) == (
        "a toleration for team=ml:NoSchedule",
        "the pod tolerates only team=web:NoSchedule",
    )


def test_selector_from_the_namespace():
    namespace = make(
        "Namespace", "default", meta={"annotations": {"scheduler.alpha.kubernetes.io/node-selector": "env=prod"}}
    )
    found = evidence(
        decide(namespace, node("a", {"env": "dev"}), pod(nodeSelector={"env": "prod"})), "NodeAffinity", "a"
    )
    assert (found.wanted, found.actual) == ("env=prod", "env=dev")
    assert found.notes[1] == "It comes from the node-selector annotation of namespace default."


def test_an_affinity_term_that_cannot_be_parsed_matches_nothing():
    affinity = {"nodeAffinity": {REQUIRED: node_terms(("size", "Gt", ["1.5"]))}}
    found = evidence(decide(node("a", {"size": "2"}), pod(affinity=affinity)), "NodeAffinity", "a")
    assert (found.outcome, found.notes) == ("fail", ("No node can match: Gt needs exactly one integer.",))


def test_host_network_implies_the_port():
    ports = [container() | {"ports": [{"containerPort": 80}]}]
    decision = decide(
        node("a"), pod("web", on="a", containers=ports, hostNetwork=True), pod(containers=ports, hostNetwork=True)
    )
    found = evidence(decision, "NodePorts", "a")
    assert found.blockers == (Blocker("default/web", "holds 80/TCP"),)
    assert "hostNetwork" in found.notes[0]


def test_resource_arithmetic_and_where_the_request_comes_from():
    init = [container("proxy", cpu="500m") | {"restartPolicy": "Always"}, container("migrate", cpu="2")]
    decision = decide(
        node("a"),
        pod("small", on="a", requests={"cpu": "500m"}),
        pod("large", on="a", requests={"cpu": "1"}),
        pod("done", on="a", requests={"cpu": "2"}, status={"phase": "Succeeded"}),
        pod(requests={"cpu": "1"}, initContainers=init, overhead={"cpu": "250m"}, runtimeClassName="kata"),
    )
    found = evidence(decision, "NodeResourcesFit", "a")
    assert found.meter == Meter(limit=4000, used=1500, wanted=2750)
    assert found.blockers == (Blocker("default/large", "1"), Blocker("default/small", "500m"))
    assert [each.label for each in found.figures] == [
        "container main", "sidecar proxy", "init container migrate, which runs first", "overhead of RuntimeClass kata",
    ]  # fmt: skip


def test_a_limit_stands_in_for_a_missing_request():
    limited = [{"name": "main", "resources": {"limits": {"memory": "9Gi"}}}]
    found = evidence(decide(node("a"), pod(containers=limited)), "NodeResourcesFit", "a")
    assert (found.outcome, found.wanted) == ("fail", "9Gi")
    assert "limit" in found.figures[0].label


def test_parts_are_summed_before_rounding():
    halves = [container("one", cpu="1999500u"), container("two", cpu="2000500u")]
    assert decide(node("a"), pod(containers=halves)).verdict == "fits"


def test_a_nominated_pod_is_named_as_in_the_way():
    nominee = pod("first", requests={"cpu": "3"}, status={"nominatedNodeName": "a"})
    found = evidence(decide(node("a"), nominee, pod(requests={"cpu": "2"})), "NodeResourcesFit", "a")
    assert found.blockers == (Blocker("default/first", "3, nominated, not yet bound"),)


def test_spread_counts_each_domain():
    nodes = [node("a", {ZONE: "one"}), node("b", {ZONE: "two"}, taints=[taint("x")])]
    decision = decide(
        *nodes, pod("old", "a", {"app": "x"}), pod(labels={"app": "x"}, topologySpreadConstraints=spread("x"))
    )
    found = evidence(decision, "PodTopologySpread", "a")
    assert [(each.label, each.value, each.here) for each in found.figures] == [
        ("two", "0 pods", False),
        ("one", "1 pod", True),
    ]
    assert found.actual.startswith("skew 2")
    assert "nodeTaintsPolicy" in found.notes[0]


def test_an_existing_pod_repels_across_its_zone():
    nodes = [node("a", {ZONE: "one"}), node("b", {ZONE: "one"}), node("c", {ZONE: "two"})]
    decision = decide(*nodes, pod("db", "a", affinity=pod_rule("podAntiAffinity", "x", ZONE)), pod(labels={"app": "x"}))
    assert rejected(decision) == {"InterPodAffinity": ["a", "b"]}
    assert evidence(decision, "InterPodAffinity", "b").blockers == (Blocker("default/db", "on a"),)


@pytest.mark.parametrize(("label", "verdict"), [("x", "fits"), ("other", "unschedulable")])
def test_only_a_member_may_be_the_first_of_a_group(label, verdict):
    assert decide(node("a"), pod(labels={"app": label}, affinity=pod_rule("podAffinity", "x"))).verdict == verdict


def test_two_claims_cannot_take_one_volume():
    claims = [claim(name, storageClassName="local") for name in ("one", "two")]
    volumes = [volume(name, on=name[0], storageClassName="local") for name in ("a1", "b1", "b2")]
    decision = decide(
        node("a"), node("b"), storage_class("local"), *claims, *volumes, pod(volumes=mounts("one", "two"))
    )
    assert rejected(decision) == {"VolumeBinding": ["a"]}
    assert "volumes needed for another of the pod's claims" in [
        each.label for each in evidence(decision, "VolumeBinding", "a").figures
    ]


def test_a_volume_that_is_still_attached_counts_against_the_limit():
    limit = make("CSINode", "a", STORAGE, spec={"drivers": [{"name": "d", "allocatable": {"count": 1}}]})
    volumes = [volume(name, csi={"driver": "d", "volumeHandle": name}) for name in ("old", "new")]
    attached = make(
        "VolumeAttachment",
        "x",
        STORAGE,
        spec={"attacher": "d", "nodeName": "a", "source": {"persistentVolumeName": "old"}},
    )
    decision = decide(node("a"), limit, *volumes, attached, claim("c", "new"), pod(volumes=mounts("c")))
    assert evidence(decision, "NodeVolumeLimits", "a").meter == Meter(limit=1, used=1, wanted=1)
