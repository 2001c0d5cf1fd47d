"""The findings about the health of cards, the gravest first. In that order a repair quarantines them."""

from functools import partial

from ....module_utils._model.health import MANY_CORRECTED_ERRORS, SERIOUS_XIDS, Signal
from ....module_utils._model.wording import listing
from ..findings import WARNING
from .entry import Entry, Topic

# No run can mend a card, so these hold up neither provisioning nor the roll that would reboot its host.
_of_card = partial(Entry, severity=WARNING, topic=Topic.HOST, fails_provision=False, subject="the card")

ENTRIES = {
    Signal.MISSING.value: _of_card(
        cause="A pool has it, or the [monitor](../guides/health.md) has seen it, and it is no longer on the PCI bus.",
        effect="Its capacity is gone, and a guest that had it cannot start.",
        fix="Reseat the card, or put in a new one. If you took it out for good, "
        "[say so](../guides/health.md#forget-a-card-that-you-took-out).",
    ),
    Signal.REMAP_FAILED.value: _of_card(
        cause="It could not replace a faulty row of its memory.",
        effect="Guests can meet that row again. The flag stays for the card's whole life.",
        fix="[Quarantine](../guides/health.md#quarantine-cards-that-show-a-fault) it, and return it to its vendor.",
    ),
    Signal.XID.value: _of_card(
        cause=f"NVIDIA's driver has logged Xid {listing(SERIOUS_XIDS, 'or')} for it since the boot.",
        effect="Its guests may have lost work, and may fail again.",
        fix="Quarantine it, and reboot the host with `maintain`. Return the card if the Xid comes back.",
    ),
    Signal.ECC_ERRORS.value: _of_card(
        cause="Its memory has had an uncorrected error since the driver was loaded.",
        effect="A guest's program was ended, or has read wrong data.",
        fix="Quarantine it, and reboot the host with `maintain`. Return the card if the errors come back.",
    ),
    Signal.PCIE_ERRORS.value: _of_card(
        cause="It or its port has counted an uncorrectable PCIe error since the boot.",
        effect="Transfers were lost, and the card may fall off the bus.",
        fix="Quarantine it, and reseat it. If the errors follow it to another slot, return it.",
    ),
    Signal.REMAP_PENDING.value: _of_card(
        cause="A faulty row of its memory waits for a reset to be replaced.",
        effect="The row is not replaced until then.",
        fix="Reboot the host with `maintain`.",
    ),
    Signal.LINK_ERRORS.value: _of_card(
        cause=f"It or its port has corrected {MANY_CORRECTED_ERRORS:,} or more PCIe errors since the boot.",
        effect="No data is lost, but each error slows the link.",
        fix="If the count goes on rising, reseat the card, and check its riser and cables.",
    ),
    Signal.LINK_NARROW.value: _of_card(
        cause="Its link has fewer lanes than both it and its port support.",
        effect="Transfers are slower, unless the card has only narrowed its link because it is idle.",
        fix="Read the width under load. If it stays low, reseat the card. If the slot is wired that way, "
        "[accept the finding](../guides/audit.md#accept-a-finding).",
    ),
    Signal.UNANSWERED.value: _of_card(
        cause="NVIDIA's driver owns it, and `nvidia-smi` hangs or fails for it.",
        effect="Its ECC errors and remapped rows are unknown, and its modes cannot be changed.",
        fix="See the kernel's log, and reboot the host with `maintain` if it lasts.",
    ),
}
