"""The findings about Nova's settings."""

from ..findings import ERROR, WARNING
from .entry import Entry, Topic

ENTRIES = {
    "config-unknown-option": Entry(
        severity=WARNING,
        topic=Topic.HOST,
        subject="the option as typed",
        cause="An option, its section or a key of a `device_spec` is misspelt.",
        effect="Nova ignores it and says nothing.",
        fix="Use the given spelling.",
    ),
    "config-invalid": Entry(
        severity=ERROR,
        topic=Topic.HOST,
        subject="the option, or the line of a file that cannot be parsed",
        cause="Nova rejects a file, a value, or "
        "[a combination](../deployers/README.md#settings-that-would-stop-nova) such as a "
        "PF with its VFs under `report_in_placement`.",
        effect="The service does not start, or every alias breaks.",
        fix="Correct the line.",
    ),
    "config-ignored": Entry(
        severity=WARNING,
        topic=Topic.HOST,
        subject="the option",
        note="An error where a type, a class or a device that is asked for is then not offered.",
        cause="This release does not read the option or does something else with it, the value can never match, or a "
        "GPU has a tag for network cards.",
        effect="Nova offers other devices than the file suggests.",
        fix="Use the given lines, or upgrade.",
    ),
    "config-pending": Entry(
        severity=WARNING,
        topic=Topic.HOST,
        subject="the host",
        cause="A service started before its files changed, or a deployer has not yet applied what `gpu_pools` gives.",
        effect="Nova runs with the old settings.",
        fix="Restart the services, or run the deployer.",
    ),
    "config-too-wide": Entry(
        severity=WARNING,
        topic=Topic.HOST,
        subject="the option",
        note="An error where it has no key to match on, and an alias asks for one of its devices.",
        cause="A `device_spec` catches a GPU with other devices, a PF with its VFs, or VFs that have no type.",
        effect="A guest can get the wrong device.",
        fix="Name each GPU by its address.",
    ),
    "device-missing": Entry(
        severity=ERROR,
        topic=Topic.HOST,
        subject="the addresses",
        note="A warning unless Placement still offers it or a guest holds it.",
        cause="The settings name a function that the host lacks.",
        effect="Capacity is lost, and boots that land there fail.",
        fix="Turn on the VFs, or correct the address.",
    ),
    "mechanism-mismatch": Entry(
        severity=ERROR,
        topic=Topic.HOST,
        subject="the card",
        note="A warning for VFs in `device_spec` that no alias or guest asks for.",
        cause="The card uses vendor VFIO and Nova expects mdevs, or the reverse, or a vendor VFIO VF lacks `managed: "
        "no`.",
        effect="No guest gets a working vGPU.",
        fix="Configure the path that the driver has.",
    ),
    "device-offered-twice": Entry(
        severity=ERROR,
        topic=Topic.HOST,
        subject="the card",
        note="A warning while no alias can ask for it.",
        cause="It is offered both whole and divided, or by both Nova and another service.",
        effect="Handing out one breaks the other.",
        fix="Keep one way.",
    ),
    "alias-undefined": Entry(
        severity=ERROR,
        topic=Topic.ALIAS,
        subject="the alias",
        note="A warning where only a compute that serves it lacks it.",
        cause="A flavor names an alias that a service lacks.",
        effect="The API refuses the boot, or a resize fails.",
        fix="Add the line.",
    ),
    "alias-differs": Entry(
        severity=WARNING,
        topic=Topic.ALIAS,
        subject="the alias",
        note="An error between two APIs, if a flavor uses it.",
        cause="Services define it differently.",
        effect="The device depends on which service is asked.",
        fix="Use one definition.",
    ),
    "alias-matches-nothing": Entry(
        severity=ERROR,
        topic=Topic.ALIAS,
        subject="the alias",
        note="A warning while no flavor uses it.",
        cause="No offered device has its ids, `device_type`, class and traits. A card with the SR-IOV capability is a "
        "`type-PF` even without VFs.",
        effect="`NoValidHost`.",
        fix="Use the given alias, offer the card, or replace one that is dead or quarantined.",
    ),
    "alias-not-enforced": Entry(
        severity=ERROR,
        topic=Topic.ALIAS,
        subject="the alias",
        note="A warning while its ids alone pick the right devices, or no flavor uses it.",
        cause="It names a class or traits, and `pci_in_placement` is off on the controllers.",
        effect="It takes any device of its type, so a guest can get the wrong profile.",
        fix="Turn on `report_in_placement`, then `pci_in_placement`.",
    ),
    "filter-missing": Entry(
        severity=ERROR,
        topic=Topic.FILTER,
        subject="the controller",
        note="A warning with `pci_in_placement`, since Placement then finds hosts that have the devices.",
        cause="Flavors use aliases, and the scheduler lacks `PciPassthroughFilter`.",
        effect="Servers land on hosts that have no free device.",
        fix="Add it to the filters.",
    ),
    "nova-known-bug": Entry(
        severity=WARNING,
        topic=Topic.HOST,
        subject="the bug's number",
        cause="The release has a bug with PCI devices or mdevs that was fixed after Nova 22.0.0, and the host's "
        "settings, flavors or servers meet it. The [wrong device after a move](#the-wrong-device-after-a-move) is "
        "reported only for the servers that it has struck.",
        effect="The finding says. A distribution may have backported the fix.",
        fix="Upgrade.",
    ),
}
