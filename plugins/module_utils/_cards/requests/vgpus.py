"""What mdev and vgpu_type are asked for."""

from __future__ import annotations

from collections.abc import Sequence

from ..._model.address import parse_address
from ..._model.hardware import Card, HostFacts
from ..._model.layout import Mdev, VendorVgpu, Vgpu
from ..._model.profiles import find_type
from ..changes import CreateVgpu, RemoveVgpu
from ..reconcile import Work
from .entries import Entry, add_steps, card_of_parent, check_fit, parse_uuid, refuse_repeats, type_named, wanted_mdevs


def mdev_work(facts: HostFacts, entries: Sequence[Entry]) -> Work:
    absent = [entry for entry in entries if entry["state"] == "absent"]
    doomed = [mdev for card in facts.cards for mdev in card.mdevs if any(_names(each, card, mdev) for each in absent)]
    wanted = [
        mdev
        for entry in entries
        if entry not in absent
        for mdev in wanted_mdevs(facts, card_of_parent(facts, entry["parent"], vendor_vfio=False), entry)
    ]
    return _work(facts, doomed, wanted)


def vendor_work(facts: HostFacts, entries: Sequence[Entry]) -> Work:
    vfs = [parse_address(entry["address"]) for entry in entries]
    refuse_repeats(vfs)
    cards = [card_of_parent(facts, vf, vendor_vfio=True) for vf in vfs]
    wanted = [
        VendorVgpu(vf, type_named(card, entry["type"]).id)
        for vf, card, entry in zip(vfs, cards, entries)
        if entry["state"] == "present"
    ]
    return _work(facts, [vgpu for card in facts.cards for vgpu in card.vendor_vgpus if vgpu.address in vfs], wanted)


def _work(facts: HostFacts, doomed: Sequence[Vgpu], wanted: Sequence[Vgpu]) -> Work:
    """Removals come first, since they make room. What is both doomed and wanted stays."""
    work, devices = Work(), []
    for card in facts.cards:
        removed = [vgpu for vgpu in card.vgpus if vgpu in doomed and vgpu not in wanted]
        created = [vgpu for vgpu in dict.fromkeys(wanted) if vgpu.parent in card.addresses and vgpu not in card.vgpus]
        after = [vgpu for vgpu in card.vgpus if vgpu not in removed] + created
        devices += [vgpu.device for vgpu in after]
        if created:
            check_fit(card, after)
        add_steps(work, facts, card, [*map(RemoveVgpu, removed), *map(CreateVgpu, created)])
    refuse_repeats(devices)
    return work


def _names(entry: Entry, card: Card, mdev: Mdev) -> bool:
    kind = find_type(card.vgpu_types, entry["type"]) if entry["type"] else None
    return (
        (not entry["uuid"] or mdev.uuid == parse_uuid(entry["uuid"]))
        and (not entry["parent"] or parse_address(entry["parent"]) in (mdev.parent, card.address))
        and (not entry["type"] or (kind is not None and kind.id == mdev.type))
    )
