"""The findings about boards whose GPUs are joined by NVSwitches."""

from ..findings import ERROR
from .entry import Entry, Topic

ENTRIES = {
    "board-split": Entry(
        severity=ERROR,
        topic=Topic.HOST,
        fails_provision=False,
        subject="the flavor",
        note="A warning for a flavor with one GPU, whose guests can turn NVLink off.",
        cause="It takes a part of a board whose NVSwitches no Fabric Manager partitions, the whole board without "
        "its switches, or GPUs that need not be one partition.",
        effect="Its guests list their GPUs, but CUDA fails there with error 802.",
        fix="Give the pool [`nvlink`](../guides/hgx.md), or give the flavor the whole board and its switches.",
    ),
    "fabric-not-ready": Entry(
        severity=ERROR,
        topic=Topic.HOST,
        subject="Fabric Manager's unit",
        note="A warning where only the next boot would lose the partitions.",
        cause="On a host with `nvlink`, Fabric Manager has stopped or restarted, or has left shared mode.",
        effect="A guest that starts there lists its GPUs, but CUDA fails with error 802.",
        fix="Stop the guests that the finding names, run `provision`, and start them.",
    ),
    "guest-spans-partitions": Entry(
        severity=ERROR,
        topic=Topic.DOMAIN,
        fails_provision=False,
        subject="the server",
        cause="Its GPUs are not exactly one NVLink partition. Nova ignores the partition's trait when it claims "
        "devices for a migration, a resize or an evacuation.",
        effect="CUDA fails in the guest, or NVLink reaches another guest's GPUs.",
        fix="Migrate it to a host where only its partition is free, or replace it.",
    ),
    "guest-machine-type": Entry(
        severity=ERROR,
        topic=Topic.DOMAIN,
        fails_provision=False,
        subject="the server",
        cause="It has a B200, and its domain has the machine type `pc`.",
        effect="CUDA does not start in the guest.",
        fix="Replace it from an image with `hw_machine_type=q35`, or after giving the pool `machine_type: q35`.",
    ),
    "guest-fabric-not-ready": Entry(
        severity=ERROR,
        topic=Topic.INSIDE_GUEST,
        fails_provision=False,
        subject="the server",
        cause="`nvidia-smi -q` in the guest has a `Fabric` block that is not `Completed` with `Success`.",
        effect="CUDA fails with error 802.",
        fix="Start Fabric Manager in a guest that has the switches. Otherwise mend the host, and reboot hard.",
    ),
}
