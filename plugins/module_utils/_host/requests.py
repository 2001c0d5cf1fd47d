"""What the host modules are asked for, checked and turned into work. Nothing here touches the host."""

from __future__ import annotations

import uuid
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from .._model.address import parse_address
from .._model.errors import GpuError
from .._model.hardware import Card, HostFacts, Mechanism
from .._model.layout import CardLayout, Mdev, Use
from .._model.profiles import find_type
from .._model.wording import listing, suggest
from .guard import check_steps
from .nvidia import DRIVER as NVIDIA_DRIVER
from .reconcile import Work, mdevs_for, steps_to_host, steps_to_vfio
from .steps import CreateMdev, RemoveMdev, SetVfs, Step

Entry = dict[str, Any]


def card_layouts(facts: HostFacts, entries: Sequence[Entry]) -> list[CardLayout]:
    layouts = [_card_layout(facts, entry) for entry in entries]
    _refuse_repeats([layout.address for layout in layouts])
    _refuse_repeats([mdev.uuid for layout in layouts for mdev in layout.mdevs])
    return layouts


def binding_work(facts: HostFacts, addresses: Sequence[str], to_vfio: bool) -> Work:
    work = Work()
    for card in (_card(facts, address) for address in addresses):
        _add(work, facts, card, steps_to_vfio(facts, card) if to_vfio else steps_to_host(facts, card))
    return work


def vfs_work(facts: HostFacts, entries: Sequence[Entry]) -> Work:
    _refuse_repeats([parse_address(entry["address"]) for entry in entries])
    work = Work()
    for entry in entries:
        card = _card(facts, entry["address"])
        count = _vf_count(card, entry["count"])
        if count != len(card.vfs):
            # The kernel goes from one count to another only through 0.
            counts = [0, count] if card.vfs and count else [count]
            removals = [RemoveMdev(mdev) for mdev in card.mdevs if mdev.parent in card.vfs]
            _add(work, facts, card, [*removals, *(SetVfs(card.address, each) for each in counts)])
    return work


def mdev_work(facts: HostFacts, entries: Sequence[Entry]) -> Work:
    work = Work()
    # Removals come first, since they make room.
    for entry in sorted(entries, key=lambda entry: entry["state"] != "absent"):
        if entry["state"] == "absent":
            for card in facts.cards:
                _add(work, facts, card, [RemoveMdev(mdev) for mdev in card.mdevs if _is_named(card, mdev, entry)])
        else:
            card = _parent_card(facts, entry["parent"])
            missing = [mdev for mdev in _wanted_mdevs(facts, card, entry) if mdev not in card.mdevs]
            _add(work, facts, card, [CreateMdev(mdev) for mdev in missing])
    for card in facts.cards:
        _check_room(facts, card, work.steps.get(card.address, []))
    return work


def _add(work: Work, facts: HostFacts, card: Card, steps: Sequence[Step]) -> None:
    if card.dead and steps:
        work.warnings.append(f"{card.address} is dead (its config space reads all ff), so it is left out.")
    else:
        check_steps(facts, card, steps)
        work.add(card, steps)


def _card(facts: HostFacts, typed: str) -> Card:
    address = parse_address(typed)
    if card := facts.card(address):
        return card
    advice = suggest(address, (card.address for card in facts.cards)) if facts.cards else "This host has none."
    raise GpuError(f"{address} is no GPU. {advice}")


def _parent_card(facts: HostFacts, typed: str) -> Card:
    parent = parse_address(typed)
    card = facts.card_of(parent)
    if card and parent in card.mdev_parents:
        return card
    if card and card.mechanism in (Mechanism.SRIOV_MDEV, Mechanism.HIDDEN):
        raise GpuError(f"{parent} takes no mdevs itself. Turn on its VFs, and name one of those.")
    raise GpuError(f"{parent} is no GPU or VF that takes mdevs.")


def _card_layout(facts: HostFacts, entry: Entry) -> CardLayout:
    address, use = parse_address(entry["address"]), Use(entry["use"])
    saved = facts.saved(address)
    pci_id = (entry["pci_id"] or "").lower() or (facts.card(address) or saved or _card(facts, address)).pci_id
    layout = CardLayout(address, use, pci_id, tuple(entry["pools"]), entry["sriov"])
    if use is not Use.VGPU and (entry["mdevs"] or entry["sriov"]):
        raise GpuError(f"{address} can have mdevs and VFs only with `use: vgpu`.")
    card = facts.card(address)
    if not card or card.dead or not card.mdev_parents:
        return replace(layout, mdevs=tuple(map(_mdev_in_full, entry["mdevs"])))
    for parent in (parse_address(wanted["parent"]) for wanted in entry["mdevs"]):
        if parent not in card.mdev_parents:
            raise GpuError(f"{address} has no mdev parent {parent}. {suggest(parent, card.mdev_parents)}")
    mdevs = [mdev for wanted in entry["mdevs"] for mdev in _wanted_mdevs(facts, card, wanted)]
    _check_fit(card, mdevs)
    return replace(layout, mdevs=tuple(mdevs))


def _mdev_in_full(entry: Entry) -> Mdev:
    if not entry["uuid"]:
        raise GpuError(f"{entry['parent']} shows no types now, so its mdev needs a uuid and a type such as nvidia-471.")
    return Mdev(_parse_uuid(entry["uuid"]), _plain_type(entry["type"]), parse_address(entry["parent"]))


def _wanted_mdevs(facts: HostFacts, card: Card, entry: Entry) -> list[Mdev]:
    parent, kind = parse_address(entry["parent"]), find_type(card.vgpu_types, entry["type"])
    if not kind:
        names = [each.name for each in card.vgpu_types]
        raise GpuError(f"{parent} does not offer {entry['type']}. It offers {listing(names)}.")
    if entry["uuid"]:
        return [Mdev(_parse_uuid(entry["uuid"]), kind.id, parent)]
    count = 1 if entry["count"] is None else entry["count"]
    if not 1 <= count <= kind.capacity:
        raise GpuError(f"{parent} is asked for {count} of {kind.name}. Use 1 to {kind.capacity}.")
    return mdevs_for(facts, card, parent, kind.id, count)


def _is_named(card: Card, mdev: Mdev, entry: Entry) -> bool:
    kind = find_type(card.vgpu_types, entry["type"]) if entry["type"] else None
    return (
        (not entry["uuid"] or mdev.uuid == _parse_uuid(entry["uuid"]))
        and (not entry["parent"] or parse_address(entry["parent"]) in (mdev.parent, card.address))
        and (not entry["type"] or (kind is not None and kind.id == mdev.type))
    )


def _check_room(facts: HostFacts, card: Card, steps: Sequence[Step]) -> None:
    created = [step.mdev for step in steps if isinstance(step, CreateMdev)]
    if created:
        staying = [mdev for other in facts.cards for mdev in other.mdevs if RemoveMdev(mdev) not in steps]
        _refuse_repeats([mdev.uuid for mdev in staying + created])
        _check_fit(card, [mdev for mdev in staying if mdev in card.mdevs] + created)


def _check_fit(card: Card, mdevs: Sequence[Mdev]) -> None:
    counts = Counter(mdev.type for mdev in mdevs)
    for kind in card.vgpu_types:
        if counts[kind.id] > kind.capacity:
            raise GpuError(f"{card.address} would hold {counts[kind.id]} of {kind.name}, but only {kind.capacity} fit.")
    for parent, count in Counter(mdev.parent for mdev in mdevs).items():
        if parent in card.vfs and count > 1:
            raise GpuError(f"{parent} would hold {count} mdevs, but a VF holds one. Name more VFs.")


def _vf_count(card: Card, count: int | None) -> int:
    total = card.total_vfs or 0
    if count is None and not total:
        raise GpuError(f"{card.address} has no VFs to turn on. Check that the firmware enables SR-IOV.")
    count = total if count is None else count
    if not 0 <= count <= total:
        raise GpuError(f"{card.address} is asked for {count} VFs. Use 0 to {total}.")
    if card.driver == NVIDIA_DRIVER and count not in (0, total):
        raise GpuError(f"NVIDIA's driver turns on all {total} VFs of {card.address} or none. Leave out count.")
    return count


def _parse_uuid(typed: str) -> str:
    try:
        return str(uuid.UUID(typed.strip()))
    except ValueError:
        raise GpuError(f"{typed!r} is not a UUID.") from None


def _plain_type(typed: str) -> str:
    """It becomes part of a path."""
    if not typed.replace("-", "").replace("_", "").isalnum():
        raise GpuError(f"{typed!r} is no mdev type such as nvidia-471.")
    return typed


def _refuse_repeats(names: Sequence[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise GpuError(f"{name} would be used {count} times. Name it once.")
