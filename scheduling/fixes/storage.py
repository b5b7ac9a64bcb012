"""Remedies for claims. None changes or deletes a claim that is bound, since that one may hold data."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count

from msgspec.structs import replace

from scheduling.diagnosis.near_miss import near
from scheduling.engine.decision import Decision
from scheduling.fixes.kubectl import create, from_copy, named, recreate
from scheduling.fixes.owners import claim_template
from scheduling.fixes.patches import document
from scheduling.fixes.remedy import Cost, Edit, Remedy, respecified
from scheduling.objects.meta import ObjectMeta
from scheduling.objects.pod import Pod, PodSpec
from scheduling.objects.storage import PersistentVolumeClaim, StorageClass
from scheduling.objects.volumes import ClaimSource, ClaimSpec, VolumeSize
from scheduling.plugins.claims import Mount
from scheduling.plugins.evidence import Outcome
from scheduling.plugins.volume_binding import VolumeBinding

MOST_CLASSES = 2
GUESSED_SIZE = "1Gi"
VOLUME_RULES = ("VolumeBinding", "VolumeZone", "VolumeRestrictions", "NodeVolumeLimits")


def _classes(decision: Decision, number: int) -> list[StorageClass]:
    """Those that would make a volume for this node. With one that binds at once, the outcome cannot be re-run."""
    classes = decision.cluster.inventory.of(StorageClass).values()
    usable = [c for c in classes if c.waits_for_pod and c.provisions and decision.nodes.matching(c.topology)[number]]
    return sorted(usable, key=lambda each: (each.metadata.annotations.default_class != "true", each.name))


def _remounted(pod: Pod, mount: Mount, claim_name: str) -> PodSpec:
    changed = replace(mount.source, persistent_volume_claim=ClaimSource(claim_name))
    return respecified(pod, volumes=tuple(changed if each is mount.source else each for each in pod.spec.volumes))


def _is_anothers(decision: Decision, claim_name: str) -> bool:
    own = decision.pod
    others = (each for each in decision.cluster.pods.records if each.namespace == own.namespace and each.key != own.key)
    return any(
        pod.claim_name(source) == claim_name
        for pod in others
        if not own.workload or pod.workload != own.workload
        for source in pod.spec.volumes
        if source.is_claim
    )


def _for_missing_claim(decision: Decision, mount: Mount, classes: list[StorageClass]) -> Iterator[Remedy]:
    pod = decision.pod
    claims = decision.cluster.inventory.of(PersistentVolumeClaim).values()
    template = claim_template(pod, mount.name, decision.cluster.inventory)
    alike = [] if template else near(mount.name, (each.name for each in claims if each.namespace == pod.namespace))
    for name in [each for each in alike if not _is_anothers(decision, each)][:1]:
        risk = "The pod gets that claim's data. Make sure that it is the one meant."
        yield Remedy(
            "claim-typo",
            f"Mount the claim {name} instead of {mount.name}",
            risk,
            Cost.EVIDENTLY_MEANT,
            _remounted(pod, mount, name),
        )
    model = template or ClaimSpec(("ReadWriteOnce",), VolumeSize({"storage": GUESSED_SIZE}))
    for each in sorted(classes, key=lambda each: each.name != model.storage_class_name)[:MOST_CLASSES]:
        spec = replace(model, storage_class_name=each.name)
        claim = PersistentVolumeClaim("v1", ObjectMeta(mount.name, pod.namespace), spec=spec)
        summary, risk = (
            f"Create the claim {mount.name} in class {each.name}",
            "The volume starts empty." if template else f"The volume starts empty, and {GUESSED_SIZE} is a guess.",
        )
        yield Remedy(
            "create-claim", summary, risk, Cost.KEEPS_THE_RULE, None, (Edit(None, claim),), (create(document(claim)),)
        )


def _for_unbound(claim: PersistentVolumeClaim, mount: Mount, classes: list[StorageClass]) -> Iterator[Remedy]:
    for each in [each for each in classes if each.name != claim.class_name][:MOST_CLASSES]:
        if claim.class_name and mount.storage_class is None:
            copy = replace(each, api_version="storage.k8s.io/v1", metadata=ObjectMeta(claim.class_name))
            patch = {"metadata": {"name": claim.class_name, "annotations": None}}
            summary, risk = (
                f"Create the class {claim.class_name} as a copy of {each.name}",
                "The name may promise storage of another kind.",
            )
            yield Remedy(
                "create-class",
                summary,
                risk,
                Cost.KEEPS_THE_RULE + 5,
                None,
                (Edit(None, copy),),
                (from_copy(named(each), "", patch, "create"),),
            )
        meta = replace(
            claim.metadata, annotations=replace(claim.metadata.annotations, selected_node=None, storage_class=None)
        )
        after = replace(claim, metadata=meta, spec=replace(claim.spec, storage_class_name=each.name))
        command = recreate(
            named(claim), claim.namespace, {"metadata": {"annotations": None}, "spec": {"storageClassName": each.name}}
        )
        typo = each.name in near(claim.class_name, [each.name]) and mount.storage_class is None
        summary, risk = (
            f"Recreate the claim {claim.name} in class {each.name}",
            "It is unbound and holds no data, but the storage will be of another kind.",
        )
        yield Remedy(
            "claim-class",
            summary,
            risk,
            Cost.EVIDENTLY_MEANT if typo else Cost.WEAKENS_THE_RULE + 5,
            None,
            (Edit(claim, after),),
            (command,),
        )


def _in_the_way(decision: Decision, number: int, mount: Mount) -> bool:
    """Whether the volume rules object less on this node if the pod does without the claim."""
    pod, kept = decision.pod, tuple(each for each in decision.pod.spec.volumes if each is not mount.source)

    def objections(case: Decision) -> int:
        failed = (each for each in case.counting if each.rejected[number] and each.plugin.name in VOLUME_RULES)
        return sum(e.outcome is Outcome.FAIL for each in failed for e in case.evidence(each.plugin.name, number))

    return objections(
        Decision(decision.cluster, replace(pod, spec=respecified(pod, volumes=kept)), decision.profile)
    ) < objections(decision)


def start_afresh(decision: Decision, number: int) -> Iterator[Remedy]:
    """The last resort. A StatefulSet would put its own claim back, so its pods are left out."""
    pod, plugin = decision.pod, decision.plugins["VolumeBinding"]
    assert isinstance(plugin, VolumeBinding)
    if pod.controller and pod.controller.kind == "StatefulSet":
        return
    held = (each for each in plugin.named_mounts if each.claim)
    mount = next((each for each in held if _in_the_way(decision, number, each)), None)
    if mount is None or mount.claim is None:
        return
    old, taken = mount.claim, decision.cluster.inventory.of(PersistentVolumeClaim)
    names = (f"{old.name[:240]}-new-{n}" for n in count(1))
    name = next(each for each in names if f"{pod.namespace}/{each}" not in taken)
    for each in sorted(_classes(decision, number), key=lambda each: each.name != old.class_name)[:MOST_CLASSES]:
        spec = ClaimSpec(old.spec.access_modes, old.spec.resources, storage_class_name=each.name)
        spec = replace(spec, volume_mode=old.spec.volume_mode)
        claim = PersistentVolumeClaim("v1", ObjectMeta(name, pod.namespace), spec=spec)
        yield Remedy(
            "new-claim",
            f"Mount a new, empty claim in class {each.name} instead of {old.name}",
            f"The pod starts without its data, which stays in {old.name}. Only for data that can be restored.",
            Cost.AGAINST_INTENT + Cost.DISRUPTS_OTHERS + 20,
            _remounted(pod, mount, name),
            (Edit(None, claim),),
            (create(document(claim)),),
        )


def for_volumes(decision: Decision, number: int) -> Iterator[Remedy]:
    plugin, classes = decision.plugins["VolumeBinding"], _classes(decision, number)
    assert isinstance(plugin, VolumeBinding)
    reach = plugin.reach_by_claim()
    for mount in plugin.named_mounts:
        if mount.claim is None:
            yield from _for_missing_claim(decision, mount, classes)
            return
        waits = mount.storage_class is not None and mount.storage_class.waits_for_pod
        if not mount.claim.spec.volume_name and not (waits and mount.name in reach and reach[mount.name][number]):
            yield from _for_unbound(mount.claim, mount, classes)
            return
