"""The default plugins, in the order in which the scheduler runs them."""

from __future__ import annotations

from scheduling.plugins.admission import Admission
from scheduling.plugins.balanced_allocation import NodeResourcesBalancedAllocation
from scheduling.plugins.base import Plugin
from scheduling.plugins.dynamic_resources import DynamicResources
from scheduling.plugins.image_locality import ImageLocality
from scheduling.plugins.inter_pod_affinity import InterPodAffinity
from scheduling.plugins.node_affinity import NodeAffinity
from scheduling.plugins.node_name import NodeName
from scheduling.plugins.node_ports import NodePorts
from scheduling.plugins.node_resources_fit import NodeResourcesFit
from scheduling.plugins.node_unschedulable import NodeUnschedulable
from scheduling.plugins.node_volume_limits import NodeVolumeLimits
from scheduling.plugins.pod_topology_spread import PodTopologySpread
from scheduling.plugins.scheduling_gates import SchedulingGates
from scheduling.plugins.service_affinity import ServiceAffinity
from scheduling.plugins.taint_toleration import TaintToleration
from scheduling.plugins.volume_binding import VolumeBinding
from scheduling.plugins.volume_restrictions import VolumeRestrictions
from scheduling.plugins.volume_zone import VolumeZone

PLUGINS: tuple[type[Plugin], ...] = (
    Admission,
    SchedulingGates,
    NodeUnschedulable,
    NodeName,
    TaintToleration,
    NodeAffinity,
    NodePorts,
    NodeResourcesFit,
    ServiceAffinity,
    VolumeRestrictions,
    NodeVolumeLimits,
    VolumeBinding,
    VolumeZone,
    PodTopologySpread,
    InterPodAffinity,
    DynamicResources,
    NodeResourcesBalancedAllocation,
    ImageLocality,
)
