"""Short texts for the steps that change many things at once. `--diff` has every detail."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ...module_utils._cards import changes
from ...module_utils._model.hardware import Card
from ...module_utils._model.nova import MdevSection, NovaChange, Service, Settings
from ...module_utils._model.profiles import short_name
from ...module_utils._model.wording import counted, listing
from ...module_utils._nova_conf.merge import apply_change
from .._fleet.survey import Survey
from .._nova.aliases import aliases_by_name
from .._nova.names import VGPU
from .._nova.offers import COMPANION
from .host.plan import HostPlan


def of_cards(host: HostPlan) -> str:
    """Cards that change in the same way are named together."""
    addresses = defaultdict(list)
    for card in host.now.facts.cards:
        if planned := host.work.steps.get(card.address):
            counts = Counter(_of_card_change(card, change) for change in planned)
            text = ", ".join(f"{words} ({count} times)" if count > 1 else words for words, count in counts.items())
            addresses[text].append(card.address)
    return "; ".join(f"on {listing(cards)}: {text}" for text, cards in addresses.items()) or "save the cards' layout"


def _of_card_change(card: Card, change: changes.CardChange) -> str:
    match change:
        case changes.Bind(address, driver):
            other = "another of its functions" if address in card.siblings else "a VF"
            what = "the card" if address == card.address else other
            return f"bind {what} to {driver or 'its host driver'}"
        case changes.SetVfs(_, count):
            return f"turn on {counted(count, 'VF')}" if count else "turn off the VFs"
        case changes.SetMigMode(_, enabled):
            return f"turn MIG mode {'on' if enabled else 'off'}"
        case changes.SetMixedSizes(_, enabled):
            return f"turn mixed vGPU sizes {'on' if enabled else 'off'}"
        case changes.CreateInstances(_, profiles):
            return f"create {counted(len(profiles), 'GPU instance')}"
        case changes.DestroyInstance():
            return "destroy a GPU instance"
        case changes.CreateVgpu(vgpu):
            return f"create a vGPU {_type_name(card, vgpu.type)}"
        case changes.RemoveVgpu(vgpu):
            return f"remove a vGPU {_type_name(card, vgpu.type)}"


def _type_name(card: Card, type_id: str) -> str:
    return next((short_name(kind) for kind in card.vgpu_types if kind.id == type_id), type_id)


def of_withdrawal(host: HostPlan) -> str | None:
    cards = dict.fromkeys(host.now.facts.pf_of(offer.address) or offer.address for offer in host.withdrawal.offers)
    return f"withdraw devices of {listing(cards)}" if cards else None


def of_settings(
    survey: Survey, change: NovaChange, services: Sequence[Service], *, if_unchanged: str = "keep the present settings"
) -> str:
    parts: dict[str, None] = {}
    for service in services:
        before = survey.settings(service)
        after = apply_change(before, change, service, survey.release.major)
        parts.update(dict.fromkeys((*_of_devices(before, after), *_of_scheduling(before, after, change))))
    return ", ".join(parts) or if_unchanged


def starts_reporting(survey: Survey, change: NovaChange) -> bool:
    return bool(change.report_in_placement) and not survey.settings(Service.COMPUTE).report_in_placement


def _of_devices(before: Settings, after: Settings) -> Iterator[str]:
    for verb, one, other in (("remove", before, after), ("add", after, before)):
        if lines := set(one.device_specs) - set(other.device_specs):
            yield f"{verb} {counted(len(lines), 'device_spec line')}"
    enabled = {section.type for section in after.mdev_types}
    yield from (f"disable {section.type}" for section in before.mdev_types if section.type not in enabled)
    for section in after.mdev_types:
        if section in before.mdev_types or section.type == COMPANION.type:
            continue
        if lost := _parents_lost(before, section):
            yield f"withdraw {section.type} from {counted(lost, 'parent')}"
        else:
            parents = counted(len(section.device_addresses), "parent")
            yield f"offer {section.type} on {parents} as {section.mdev_class or VGPU}"


def _parents_lost(before: Settings, section: MdevSection) -> int:
    """Zero unless the type keeps its class and gains no parent."""
    for old in before.mdev_types:
        is_same_offer = (old.type, old.mdev_class) == (section.type, section.mdev_class)
        if is_same_offer and section.device_addresses and set(section.device_addresses) < set(old.device_addresses):
            return len(set(old.device_addresses) - set(section.device_addresses))
    return 0


def _of_scheduling(before: Settings, after: Settings, change: NovaChange) -> Iterator[str]:
    old, new = aliases_by_name(before.aliases), aliases_by_name(after.aliases)
    yield from (f"remove the alias {name}" for name in old if name not in new)
    yield from (f"set the alias {name}" for name in new if new[name] != old.get(name))
    if after.enabled_filters != before.enabled_filters:
        yield f"enable {listing(name for name in change.filters if name not in (before.enabled_filters or ()))}"
    if after.report_in_placement and not before.report_in_placement:
        yield "turn report_in_placement on"
    if after.pci_in_placement and not before.pci_in_placement:
        yield "turn pci_in_placement on"
    yield from (f"remove {flag}" for flag in change.remove_flags if getattr(before, flag))
    if after.machine_types != before.machine_types:
        yield f"set hw_machine_type to {','.join(after.machine_types)} for new servers"
    if after.placement_limits != before.placement_limits:
        yield "limit Placement's allocation candidates"
