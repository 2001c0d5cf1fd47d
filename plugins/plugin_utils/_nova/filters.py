"""The scheduler's filters: which release has which, and how they compare an extra spec with a value."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from typing import Any

from ...module_utils._model.release import Release

EXTRA_SPECS = "AggregateInstanceExtraSpecsFilter"
TENANCY = "AggregateMultiTenancyIsolation"
IMAGE_ISOLATION = "AggregateImagePropertiesIsolation"
FLAVOR_AFFINITY = "AggregateTypeAffinityFilter"
NUMA = "NUMATopologyFilter"
INSTANCES, AGGREGATE_INSTANCES = "NumInstancesFilter", "AggregateNumInstancesFilter"
CAPABILITIES, IMAGE_PROPERTIES = "ComputeCapabilitiesFilter", "ImagePropertiesFilter"

ON_AGGREGATES = (EXTRA_SPECS, TENANCY, IMAGE_ISOLATION, FLAVOR_AFFINITY)
MODELLED = (*ON_AGGREGATES, NUMA, INSTANCES, AGGREGATE_INSTANCES, "ComputeFilter", "PciPassthroughFilter")
# They pass every host unless a boot has a hint, or they only make it wait for other builds.
HARMLESS = (
    *("AllHostsFilter", "DifferentHostFilter", "SameHostFilter", "SimpleCIDRAffinityFilter", "JsonFilter"),
    *("ServerGroupAffinityFilter", "ServerGroupAntiAffinityFilter", "IoOpsFilter", "AggregateIoOpsFilter"),
)
PRESENT = (*MODELLED, *HARMLESS, CAPABILITIES, IMAGE_PROPERTIES, "IsolatedHostsFilter", "MetricsFilter")
# The first release without each. Those before 22 are not supported, and their dates do not matter.
REMOVED = {
    **dict.fromkeys(("RetryFilter", "CoreFilter", "RamFilter", "DiskFilter"), 22),
    **dict.fromkeys(("AggregateCoreFilter", "AggregateRamFilter", "AggregateDiskFilter"), 22),
    **dict.fromkeys(("ExactCoreFilter", "ExactRamFilter", "ExactDiskFilter"), 22),
    **dict.fromkeys(("TrustedFilter", "TypeAffinityFilter"), 22),
    "AvailabilityZoneFilter": 28,
}

_ALL_OF_NOVA = "nova.scheduler.filters.all_filters"
_ON_NUMBERS: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    "<=": operator.le,
}
_ON_TEXT: dict[str, Callable[[Any, Any], Any]] = {
    "<in>": operator.contains,
    "s==": operator.eq,
    "s!=": operator.ne,
    "s<": operator.lt,
    "s<=": operator.le,
    "s>": operator.gt,
    "s>=": operator.ge,
}


def is_lacking(name: str, release: Release, scheduling: Mapping[str, str] | None) -> bool:
    """Whether the scheduler is known to have no such filter. `scheduling` has its available_filters."""
    sources = (scheduling or {}).get("available_filters", _ALL_OF_NOVA).split()
    own = [source.rpartition(".")[2] for source in sources if source != _ALL_OF_NOVA]
    # A source that is no class is a function, which may return any filter.
    if name in own or not all(each[:1].isupper() for each in own):
        return False
    if _ALL_OF_NOVA not in sources:
        return bool(sources)
    if name in REMOVED:
        return release.major >= REMOVED[name]
    return name not in PRESENT and scheduling is not None


def matches(value: str, spec: str) -> bool:
    first, *words = spec.split() or [""]
    if first == "<or>":
        return value in words[::2]
    if first == "<all-in>":
        return bool(words) and all(word in value for word in words)
    if first in _ON_TEXT:
        return bool(words and _ON_TEXT[first](value, words[0]))
    if first not in _ON_NUMBERS:
        return value == spec
    try:
        return bool(_ON_NUMBERS[first](float(value), float(words[0])))
    except (ValueError, IndexError):
        return False
