"""Seeded clusters of workloads, for real controllers to run. They are tight, so that changes leave pods pending."""

import random

from tests.builders import HOST, ZONE, container, make, node, pod_rule, spread, storage_class, taint

NAMESPACE = {"namespace": "default"}
# So that the real taint manager evicts at once, not after five minutes.
IMPATIENT = {
    "key": "node.kubernetes.io/unreachable",
    "operator": "Exists",
    "effect": "NoExecute",
    "tolerationSeconds": 0,
}


def nodes(rng):
    for number in range(rng.randint(4, 7)):
        labels = {ZONE: f"zone-{number % rng.choice([2, 3])}", "pool": rng.choice(["a", "a", "b"])}
        room = {
            "cpu": rng.choice(["2", "4", "6"]),
            "memory": rng.choice(["6Gi", "16Gi"]),
            "pods": rng.choice(["7", "12", "30"]),
        }
        spec = rng.choice([{}] * 6 + [{"unschedulable": True}, {"taints": [taint("dedicated", "batch")]}])
        yield node(f"n{number}", labels, room, **spec)


def pod_spec(rng, app, earlier):
    main = container(cpu=f"{rng.choice([200, 350, 500, 900])}m", memory=f"{rng.choice([128, 512, 1500])}Mi")
    spec = {"containers": [main], "tolerations": [IMPATIENT]}
    spec |= rng.choice([
        {}, {}, {},
        {"affinity": pod_rule("podAntiAffinity", app)},
        {"affinity": pod_rule("podAntiAffinity", app, ZONE)},
        {"affinity": pod_rule("podAffinity", rng.choice([app, *earlier]), ZONE)},
        {"topologySpreadConstraints": spread(app)},
        {"topologySpreadConstraints": spread(app, HOST, nodeTaintsPolicy="Honor", maxSkew=2)},
        {"nodeSelector": {"pool": "a"}},
        {"containers": [main | {"ports": [{"containerPort": 80, "hostPort": 8080}]}]},
    ])  # fmt: skip
    spec["tolerations"] += [taint("dedicated", "batch")] * (rng.random() < 0.3)
    return spec | ({"priorityClassName": "high"} if rng.random() < 0.25 else {})


def workload(kind, app, pod, **spec):
    template = {"metadata": {"labels": {"app": app}}, "spec": pod}
    spec = {"selector": {"matchLabels": {"app": app}}, "template": template, **spec}
    return make(kind, app, "apps/v1", NAMESPACE, spec=spec)


def generate(seed):
    rng, apps = random.Random(seed), []
    yield make("PriorityClass", "high", "scheduling.k8s.io/v1", value=100)
    yield storage_class("zonal", "disk.example.com")
    yield from nodes(rng)
    yield workload("DaemonSet", "agent", {"containers": [container(cpu="100m")], "priorityClassName": "high"})
    for app in (f"app-{number}" for number in range(rng.randint(4, 6))):
        pod, replicas = pod_spec(rng, app, apps), rng.randint(1, 5)
        apps.append(app)
        if rng.random() < 0.3:
            size = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
            claims = [{"metadata": {"name": "data"}, "spec": size | {"storageClassName": "zonal"}}]
            more = {"podManagementPolicy": rng.choice(["OrderedReady", "Parallel"]), "volumeClaimTemplates": claims}
            yield workload("StatefulSet", app, pod, replicas=replicas, **more)
        else:
            yield workload("Deployment", app, pod, replicas=replicas)
        if rng.random() < 0.5:
            limit = rng.choice([{"maxUnavailable": 1}, {"minAvailable": "60%"}, {"minAvailable": replicas}])
            spec = {"selector": {"matchLabels": {"app": app}}, **limit}
            yield make("PodDisruptionBudget", app, "policy/v1", NAMESPACE, spec=spec)
    yield make("Pod", "bare", meta=NAMESPACE | {"labels": {"app": "bare"}}, spec=pod_spec(rng, "bare", []))
