"""The findings about hosts and their cards."""

from ..findings import ERROR, WARNING
from .entry import Entry, Topic

ENTRIES = {
    "host-unreachable": Entry(
        severity=ERROR,
        topic=Topic.HOST,
        subject="the host",
        cause="A host of the run did not answer, a module failed on it, or neither its libvirt nor its Nova settings "
        "could be read.",
        effect="Its checks are skipped, and so are those that need every host.",
        fix="Mend the connection, or take the host out of the inventory.",
    ),
    "host-drained": Entry(
        severity=WARNING,
        topic=Topic.HOST,
        subject="the host",
        cause="A [drain or a roll](../guides/maintenance.md) has taken it out of service, and nothing has returned it.",
        effect="It takes no servers, and the guests that were stopped for it stay off.",
        fix="Run `resume` for it, or run the roll again.",
        fails_provision=False,
    ),
    "card-dead": Entry(
        severity=ERROR,
        topic=Topic.HOST,
        subject="the card",
        note="A warning once it is neither offered nor held.",
        cause="Its config space reads all `ff`.",
        effect="Nova keeps choosing it, and each such boot fails.",
        fix="[Quarantine](../guides/quarantine.md) it with `repair`, then rescan the bus or power-cycle the host.",
        fails_provision=False,
    ),
    "card-quarantined": Entry(
        severity=WARNING,
        topic=Topic.HOST,
        subject="the card",
        cause="It was found dead, `gpu_quarantine` names it, or `repair` took it out "
        "[on a signal](../guides/health.md#quarantine-cards-that-show-a-fault).",
        effect="It takes no new guests, however healthy it looks.",
        fix="Replace it, then [bring it back](../guides/quarantine.md#bring-a-card-back). If its "
        "[address has changed](../guides/quarantine.md#when-a-cards-address-changes), run `repair` first, "
        "since Nova may offer it "
        "there.",
        fails_provision=False,
    ),
    "iommu-off": Entry(
        severity=ERROR,
        topic=Topic.HOST,
        subject="the host",
        note="A warning with `allow_unsafe_interrupts`, or while no alias or guest asks for the card.",
        cause="An offered card has no IOMMU group, or interrupts are not remapped. Cards with mdevs on the PF need "
        "neither.",
        effect="VFIO refuses the guest.",
        fix="Turn the IOMMU on in the firmware and on the kernel's command line.",
    ),
    "iommu-group-not-viable": Entry(
        severity=ERROR,
        topic=Topic.HOST,
        subject="the card",
        note="A warning while no alias or guest asks for the card.",
        cause="Another member of its group keeps a host driver, and not every flavor asks for that member too. Or two "
        "offered cards share a group, and can go to different guests.",
        effect="QEMU cannot open the group, or only for the first guest.",
        fix="Bind that member to `vfio-pci`, or move the card.",
    ),
    "card-holds-console": Entry(
        severity=ERROR,
        topic=Topic.HOST,
        subject="the card",
        note="A warning while no alias or guest asks for the card.",
        cause="A card that is offered whole is the boot display, and the host's framebuffer is in it.",
        effect="VFIO cannot map its memory.",
        fix="Boot from another display, or turn off the framebuffer.",
    ),
    "card-driver-wrong": Entry(
        severity=ERROR,
        topic=Topic.HOST,
        subject="the card",
        note="A warning where libvirt can still rebind a whole card, where only its variant driver is missing, or "
        "while no alias or guest asks for it.",
        cause="A whole card is on a host driver, or on `vfio-pci` in place of its variant. Or a vGPU card is in "
        "display mode, or it or its VF is not on the vGPU host driver.",
        effect="A boot hangs or fails, or no vGPU can be made.",
        fix="Bind the right driver.",
    ),
    "card-mig-mode-on": Entry(
        severity=WARNING,
        topic=Topic.HOST,
        subject="the card",
        cause="It is offered whole, and its MIG mode is on or pending. The audit sees the mode only while the card is "
        "on NVIDIA's vGPU driver, and not on `vfio-pci`.",
        effect="A card can keep the mode in the guest, where CUDA then finds no GPU.",
        fix="Turn MIG mode off.",
    ),
    "layout-drift": Entry(
        severity=WARNING,
        topic=Topic.HOST,
        subject="the card",
        cause="The card or Nova's offer of it differs from `gpu_pools`, or the pools cannot be applied.",
        effect="The next `provision` changes the card, or refuses.",
        fix="Run `provision`.",
    ),
    "layout-not-persistent": Entry(
        severity=WARNING,
        topic=Topic.HOST,
        subject="the card",
        cause="Nothing at boot restores its VFs, MIG instances, mixed-size mode, vGPU types or guests' mdevs, the "
        "files of `gpufleet-restore.service` are out of date, or the newest kernel lacks the vGPU module.",
        effect="After a reboot its guests do not start. On Nova 21 to 29, neither does nova-compute.",
        fix="Run `provision`, which enables `gpufleet-restore.service`, or run the given commands from a unit. Build "
        "the module.",
    ),
    "restore-failed": Entry(
        severity=ERROR,
        topic=Topic.HOST,
        subject="the card",
        note="A warning while Nova does not offer it.",
        cause="`gpufleet-restore.service` could not restore it at the last boot, and it still differs from the saved "
        "layout.",
        effect="Its guests do not start, and new boots there fail.",
        fix="Mend what the unit's journal names, and restart the unit.",
    ),
    "mdev-missing": Entry(
        severity=ERROR,
        topic=Topic.HOST,
        subject="the server",
        cause="A domain names an mdev that does not exist, usually after a reboot.",
        effect="The guest cannot start.",
        fix="Create the same UUID on the allocated parent.",
    ),
    "mdev-stranded": Entry(
        severity=WARNING,
        topic=Topic.HOST,
        subject="the parents",
        cause="An idle mdev is of a type or on a parent that Nova does not offer, or fills a card whose empty VFs are "
        "offered.",
        effect="It holds framebuffer, so creating a vGPU elsewhere on the card fails.",
        fix="Remove it, and list only as many VFs as fit.",
    ),
}
