"""Rules that compare what Placement offers with what the hardware can run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ....module_utils._model.cloud import NOVA_PCI_TRAIT, Provider
from ....module_utils._model.hardware import Card
from ....module_utils._model.wording import counted, listing
from ....module_utils._nova_conf import options
from ..._fleet.capacity.cards import Supply, unclaimed
from ..._fleet.capacity.flavors import by_gpus, by_size
from ..._fleet.compute_host import ComputeHost
from ..._nova.names import AttachmentType, provider_device
from ..._text import command
from ..findings import ERROR, WARNING, Problem
from ..phrases import parents_setting, restart, setting, some, type_name
from ..register import on_compute


@on_compute("capacity-overstated")
def overstated(host: ComputeHost) -> Iterator[Problem]:
    host.require_valid_settings()
    for supply in host.supplies:
        # A card that is dead, gone or not offered at all has a finding of its own.
        if not (card := supply.card) or card.dead or not supply.offers:
            continue
        if supply.attachment is AttachmentType.PCI and host.is_divided_and_whole(card):
            continue  # device-offered-twice has it
        untracked = supply.attachment is AttachmentType.PCI and not host.settings.report_in_placement
        offered = len(supply.offers) if untracked else supply.advertised or 0
        if offered > supply.deliverable:
            kinds = dict.fromkeys(host.vgpu_type(card, offer.mdev_type) for offer in supply.offers)
            what = listing(type_name(kind) for kind in kinds if kind) if any(kinds) else supply.resource_class
            bound = "at most " if not card.mig and any(kind and kind.mig_backed for kind in kinds) else ""
            yield Problem(
                card.address,
                f"{'Nova' if untracked else 'Placement'} offers {offered} of {what} on this card, and "
                f"{bound}{supply.deliverable} fit. A boot that lands on the rest fails.",
                _fix_for_excess(host, card, supply),
                cards=(card.address,),
            )
    _require_placement(host)


def _require_placement(host: ComputeHost) -> None:
    if host.settings.report_in_placement or host.settings.mdev_types:
        host.root  # noqa: B018 (raises Unknown)


def _fix_for_excess(host: ComputeHost, card: Card, supply: Supply) -> str:
    doubtful = supply.attachment is AttachmentType.MDEV and not host.nova.version
    if doubtful or len(supply.offers) > len(supply.usable) or sum(supply.usable.values()) > supply.deliverable:
        doubt = (
            " Some releases ignore these addresses, so set gpu_nova_version for the exact lines." if doubtful else ""
        )
        return f"{_narrowing(host, card, supply)}, then {restart(host.service)}{_deleting(host, supply)}.{doubt}"
    current = {host.provider_key(offer.attachment, offer.address) for offer in supply.offers}
    stale = [each for each in supply.providers if provider_device(each) not in current and not each.consumers]
    fix = f"Run {_delete_command(stale)}" if stale else f"Check its log for errors, then {restart(host.service)}"
    return f"The settings of nova-compute are right, and Placement has not followed them. {fix}."


def _delete_command(providers: Iterable[Provider]) -> str:
    uuids = " ".join(provider.uuid for provider in providers)
    return f"`printf '%s\\n' {uuids} | xargs -n1 openstack resource provider delete`"


def _narrowing(host: ComputeHost, card: Card, supply: Supply) -> str:
    idle = [offer.address for offer in supply.offers if offer.address not in supply.usable]
    if supply.attachment is AttachmentType.PCI:
        if not idle:
            return f"Make device_spec name only the {supply.deliverable} functions that the card has"
        typeless = card.mechanism.makes_pci_devices
        held = [offer.address for offer in supply.offers if host.facts.users_of(offer.address)]
        # A server that no domain shows, such as a suspended one, may be on any of them.
        if set(held) & set(idle) or supply.used > len(held):
            remedy = "Set the vGPU type again on" if typeless else "Move the guests off this card, and only then unlist"
            return f"{remedy} {some(idle)}"
        return f"Take {some(idle)} out of device_spec{' or set a vGPU type there' if typeless else ''}"
    if not card.vfs or not supply.deliverable:
        return f"Remove the idle mdevs of other types from {card.address}, or enable a type that it can create"
    mdev_type = str(supply.offers[0].mdev_type)
    whole = _without_max_instances(host)
    kept = [
        address
        for other in whole.supplies
        if other.attachment is AttachmentType.MDEV and other.offers
        for address in _best_parents(host, other)
        if host.offers.get((AttachmentType.MDEV, address), other.offers[0]).mdev_type == mdev_type
    ]
    removal = "" if whole is host else ", and remove max_instances"
    return parents_setting(host, mdev_type, kept) + removal


def _without_max_instances(host: ComputeHost) -> ComputeHost:
    """That option fills one card before the next, so the parents that it leaves are not all that should be offered."""
    if not any(section.max_instances for section in host.settings.mdev_types):
        return host
    sections = tuple(replace(section, max_instances=None) for section in host.settings.mdev_types)
    compute = replace(host.service, settings=replace(host.settings, mdev_types=sections))
    return ComputeHost(replace(host.record, nova=replace(host.nova, services=(compute,))), host.fleet)


def _best_parents(host: ComputeHost, supply: Supply) -> list[str]:
    """All that guests are on, and then as many as still fit, those that have an mdev first."""
    mdevs = supply.card.mdevs if supply.card else ()
    held = {device[1] for each in supply.providers if each.consumers and (device := provider_device(each))}
    held |= {mdev.parent for mdev in mdevs if mdev.parent in supply.usable and host.facts.users_of(mdev.uuid)}
    occupied = {mdev.parent for mdev in mdevs}
    spare = sorted(supply.usable.keys() - held, key=lambda address: (address not in occupied, address))
    return sorted([*held, *spare[: max(supply.deliverable - len(held), 0)]])


def _deleting(host: ComputeHost, supply: Supply) -> str:
    if supply.attachment is AttachmentType.PCI or len(supply.providers) < 2:
        return ""
    return f". Nova leaves the other VFs' providers behind, and the next audit of {host.name} says how to delete them"


@on_compute("capacity-understated")
def understated(host: ComputeHost) -> Iterator[Problem]:
    for supply in (supply for supply in host.supplies if supply.deliverable):
        if (
            supply.attachment is AttachmentType.PCI
            and host.fleet.pci_in_placement
            and not host.settings.report_in_placement
        ):
            yield Problem(
                supply.address,
                "The scheduler looks for PCI devices in Placement, and this host does not report them there.",
                f"Set {setting(host, options.REPORT_IN_PLACEMENT, 'true')}, then {restart(host.service)}.",
                ERROR,
                cards=(supply.address,),
            )
        elif _is_short(supply):
            cause = f"Placement offers {supply.advertised} of {supply.resource_class} on this card, and Nova's "
            fix = _unreserving(supply) or f"Look for errors in the log of nova-compute, then {restart(host.service)}."
            yield Problem(supply.address, f"{cause}settings offer {supply.deliverable}.", fix, cards=(supply.address,))
    _require_placement(host)


def _is_short(supply: Supply) -> bool:
    if supply.advertised is None or any(provider.fenced for provider in supply.providers):
        return False
    awaits_cleaning = any(offer.flag("one_time_use") for offer in supply.offers) and bool(supply.providers)
    return supply.advertised < supply.deliverable and not awaits_cleaning


def _unreserving(supply: Supply) -> str:
    name = supply.resource_class
    commands = "; ".join(
        f"openstack resource provider inventory set --amend --resource {name}:reserved=0 {provider.uuid}"
        for provider in supply.providers
        if provider.inventories[name].reserved
    )
    return f"Some is reserved. Unless that is meant, run `{commands}`." if commands else ""


@on_compute("capacity-stranded")
def stranded(host: ComputeHost) -> Iterator[Problem]:
    if not any(supply.free for supply in host.supplies):
        return
    by_kind = defaultdict(list)
    for flavor in host.fleet.gpu_flavors:
        if by_gpus(host, flavor) and all(by_size(host, flavor, when_empty=True).values()):
            by_kind[host.fleet.wants(flavor)[0].name].append(flavor)
    for kind, flavors in by_kind.items():
        if not any(all(by_size(host, flavor).values()) for flavor in flavors):
            hypervisor = host.cloud.hypervisors.get(host.root.uuid)
            service_host = hypervisor.service_host if hypervisor else host.root.name
            servers = command("openstack", "server", "list", "--all-projects", "--host", service_host)
            least = min(flavors, key=lambda flavor: (flavor.ram, flavor.vcpus))
            yield Problem(
                host.name,
                f"GPUs of {kind} are free, but too little "
                f"{listing(name for name, count in by_size(host, least).items() if not count)} is left even for the "
                f"flavor {least.name} ({least.vcpus} vCPUs, {least.ram} MB).",
                f"Move away servers that have no GPU ({servers}), or add a smaller flavor.",
            )


@on_compute("provider-stale")
def provider_stale(host: ComputeHost) -> Iterator[Problem]:
    host.require_valid_settings()
    offered = defaultdict(set)
    for offer in host.reported_offers:
        offered[host.provider_key(offer.attachment, offer.address)].add(offer.resource_class)
    by_card: dict[str, list[Provider]] = defaultdict(list)
    needs_release = False
    for key, provider in host.providers.items():
        card = host.card_at(key[1])
        is_current = key in offered and (not provider.inventories or offered[key] & provider.inventories.keys())
        if is_current or provider.fenced or (card and card.dead):
            continue
        # Which of the parents Nova offers depends on its release.
        if key[0] is AttachmentType.MDEV and key[1] in host.functions and not host.nova.version:
            needs_release = True
        else:
            by_card[card.address if card else key[1].rpartition(":")[0]].append(provider)
    for where, providers in by_card.items():
        empty = [provider for provider in providers if not provider.consumers]
        held = [provider.name for provider in providers if provider.consumers]
        hurts = any(map(unclaimed, providers))
        fixes = [f"Run {_delete_command(empty)}."] if empty else []
        if held and any(NOVA_PCI_TRAIT in provider.traits for provider in providers) and host.card_at(where):
            # Deleting a server needs its device in the settings, and Nova then deletes a PCI provider by itself.
            fixes.append(
                f"For {some(held)}, first put the devices back into device_spec and {restart(host.service)}. "
                "Take them out again once their servers are moved or deleted."
            )
        elif held:
            fixes.append(f"Move or delete the servers on {some(held)}, and then delete those too.")
        yield Problem(
            ", ".join(provider.name for provider in providers),
            f"On {where}, Placement has {counted(len(providers), 'provider')} for what is gone or is "
            f"no longer in Nova's settings.{' A boot that lands there fails or gets no GPU.' if hurts else ''}",
            f"Make sure that the devices are not coming back. {' '.join(fixes)}",
            ERROR if hurts else WARNING,
            cards=(where,),
            devices=tuple(provider.name for provider in providers),
        )
    if needs_release:
        host.require_release()
