"""Work that is taken over, from an earlier state or from a replica, gives what new work would."""

import random

import pytest
from msgspec.structs import replace

from scheduling.engine.scheduler import Scheduler
from scheduling.objects.node import Node
from scheduling.objects.pod import Pod, PodStatus
from scheduling.report.contract import pod_entry
from scheduling.report.explanation import Explanation
from scheduling.report.replicas import explanations
from tests.builders import DATA, read_bytes
from tests.conformance.compare import CASES, read_cases, scheduler_of


def answers(scheduler):
    return {pod.key: pod_entry(Explanation(scheduler, pod), detail=True, fixes=False) for pod in scheduler.pending}


@pytest.mark.parametrize("seed", range(12))
def test_through_random_changes(seed):
    rng, cases = random.Random(seed), read_cases(CASES / "1.34.jsonl.gz")
    scheduler, other = (scheduler_of(case) for case in rng.sample(cases, 2))
    strangers = list(other.inventory.of(Pod).values())
    for _ in range(10):
        answers(scheduler)
        pods, nodes = list(scheduler.given.of(Pod).values()), list(scheduler.given.of(Node).values())
        kept, gone, donor = *rng.sample(pods, 2), rng.choice(strangers)
        edited = replace(kept, spec=replace(donor.spec, node_name=rng.choice(nodes).name))
        inventory = scheduler.given.changed([edited, *rng.sample(strangers, 2)], [gone, *nodes[: len(nodes) > 4]])
        scheduler = Scheduler(inventory, scheduler.version, earlier=scheduler)
        assert answers(scheduler) == answers(Scheduler(inventory, scheduler.version))


@pytest.mark.parametrize("path", sorted((DATA / "incidents").glob("*-*.json")), ids=lambda path: path.stem)
def test_replicas_are_explained_as_each_would_be_alone(path):
    inventory = read_bytes(path.read_bytes())
    twins = [
        replace(pod, metadata=replace(pod.metadata, name=f"twin-{pod.name}", uid="twin"), status=PodStatus("Pending"))
        for pod in Scheduler(inventory).pending
    ]
    scheduler = Scheduler(inventory.changed(twins))

    def told(each):
        return pod_entry(each, detail=False), each.findings, each.cause, each.lead

    alone = [told(Explanation(scheduler, pod)) for pod in scheduler.pending]
    assert list(map(told, explanations(scheduler, scheduler.pending))) == alone
