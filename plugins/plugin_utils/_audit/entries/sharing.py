"""The findings about how projects share the GPUs."""

from ..findings import ERROR, WARNING
from .entry import Entry, Topic

ENTRIES = {
    "flavor-shut-out": Entry(
        severity=ERROR,
        topic=Topic.FLAVOR,
        subject="the flavor, or the name in a server's copy of one",
        cause="It asks for GPUs that an [isolated](../guides/isolation.md) host has, "
        "and no aggregate of that host lists its name. "
        "It was made after the last `provision`, a run was killed, or its name has a comma.",
        effect="It neither boots on that host nor moves there.",
        fix="Run `provision`. Replace a flavor whose name has a comma.",
    ),
    "isolation-incomplete": Entry(
        severity=WARNING,
        topic=Topic.HOST,
        fails_provision=False,
        subject="the host, or the filter",
        cause="Some hosts are isolated, but this GPU host is not, or a scheduler lacks `AggregateTypeAffinityFilter`.",
        effect="Servers without a GPU can fill GPU hosts.",
        fix="Run `provision` with `gpu_isolate_hosts`, and apply the deployer's inputs if it has written any.",
    ),
    "limit-missing": Entry(
        severity=ERROR,
        topic=Topic.HOST,
        fails_provision=False,
        subject="the resource class",
        cause="Nova uses unified limits, and Keystone has no registered limit on this GPU class. That means zero "
        "before Nova 31, and later where `unified_limits_resource_strategy` and its list say so.",
        effect="Every boot with such a GPU is refused as over quota.",
        fix="Give the pool a [`quota`](../guides/quotas.md), or register a limit.",
    ),
    "limit-unenforced": Entry(
        severity=WARNING,
        topic=Topic.HOST,
        fails_provision=False,
        subject="the resource class",
        cause="A pool's `quota` has set limits, and Nova's settings have since stopped it from counting the class.",
        effect="Any project can take every GPU.",
        fix="Run `provision`, which says what Nova lacks, or take the quota out.",
    ),
}
