"""Which canaries to boot, and which of them fit into the free capacity together."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from ...module_utils._model.canary import CANARY_MARK, Canary
from ...module_utils._model.cloud import Flavor
from ...module_utils._model.errors import GpuError
from ...module_utils._model.wording import listing, suggest
from .._fleet.capacity.flavors import by_gpus, by_size, unmet_traits
from .._fleet.compute_host import ComputeHost
from .._fleet.fleet import Fleet
from .._fleet.unknown import Unknown
from .._nova.names import AttachmentType
from .._nova.offers import Offer
from .outcome import Outcome, Verdict
from .servers import readable_hosts


@dataclass(frozen=True)
class CanaryPlan:
    batches: list[list[Canary]]  # each is deleted before the next boots
    skipped: list[Outcome]


def plan_canaries(fleet: Fleet, only: Collection[str]) -> CanaryPlan:
    """One for each GPU flavor, or for those in `only`, on each host that offers its GPUs."""
    flavors = chosen_flavors(fleet, only)
    hosts, _ = readable_hosts(fleet)
    turns, skipped, served = [], [], set()
    for host in hosts:
        bootable = []
        for flavor in (flavor for flavor in flavors if all(_offers(host, flavor)) and not unmet_traits(host, flavor)):
            served.add(flavor.name)
            if reason := _obstacle(host, flavor):
                skipped.append(_skipped(flavor, host.name, reason))
            else:
                bootable.append(flavor)
        zone = node.zone if (node := host.cloud.hypervisors.get(host.root.uuid)) else None
        groups = _pack(host, bootable)
        turns.append([[Canary(str(each.id), host.root.name, zone=zone) for each in group] for group in groups])
    unserved = (flavor for flavor in flavors if flavor.name not in served)
    skipped += [_skipped(flavor, None, "No host of this run offers its GPUs.") for flavor in unserved]
    batches = [[canary for group in groups for canary in group or ()] for groups in zip_longest(*turns)]
    return CanaryPlan(batches, skipped)


def chosen_flavors(fleet: Fleet, only: Collection[str]) -> list[Flavor]:
    try:
        flavors = {flavor.name: flavor for flavor in fleet.gpu_flavors}
    except Unknown as reason:
        raise GpuError(f"Canaries cannot be chosen. {reason}") from None
    for name in only:
        if name not in flavors:
            raise GpuError(f"gpu_verify_canary_flavors names {name}, which is no GPU flavor. {suggest(name, flavors)}")
    return [flavors[name] for name in sorted(set(only or flavors))]


def _offers(host: ComputeHost, flavor: Flavor) -> list[list[Offer]]:
    """For each of its requests, what the scheduler could pick."""
    wants = host.fleet.wants(flavor)
    return [[offer for offer in host.offers.values() if host.satisfies(want, offer)] for want in wants]


def _obstacle(host: ComputeHost, flavor: Flavor) -> str | None:
    hypervisor = host.cloud.hypervisors.get(host.root.uuid)
    if hypervisor is None:
        return "Nova does not list the host as a hypervisor."
    if not (hypervisor.up and hypervisor.enabled):
        return f"The host's nova-compute is {'disabled' if hypervisor.up else 'down'}."
    offers = [offer for group in _offers(host, flavor) for offer in group]
    if any(offer.flag("one_time_use") for offer in offers):
        return "Its GPUs are one_time_use, so a canary would leave them reserved."
    # libvirt resets a function before it starts a domain on it.
    if taken := _taken_behind_nova(host).intersection(
        offer.address for offer in offers if offer.attachment is AttachmentType.PCI
    ):
        return f"Nova may take {listing(sorted(taken))} for free, and a canary could disturb what uses it."
    if not by_gpus(host, flavor, when_empty=True):
        return "The host has too few working GPUs of this kind."
    if not by_gpus(host, flavor):
        return "The host has too few free GPUs of this kind."
    short = [name for name, count in by_size(host, flavor).items() if not count]
    return f"The host has too little free {listing(short)}." if short else None


def _taken_behind_nova(host: ComputeHost) -> set[str]:
    """The devices of processes and domains that are no servers, and of servers that hold more than they asked for."""
    taken = {device for process in host.facts.processes for device in process.devices} - host.holders.keys()
    for domain in host.domains:
        server = host.cloud.servers.get(domain.uuid)
        if not server or len(host.gpus_in(domain)) > sum(want.count for want in host.fleet.wants(server.flavor)):
            taken.update(domain.pci_devices)
    return taken


def _pack(host: ComputeHost, flavors: Sequence[Flavor]) -> list[list[Flavor]]:
    """Flavors that could get the same card take turns, so the scheduler's choice for one cannot starve another."""
    cards = {flavor.name: _cards(host, flavor) for flavor in flavors}

    def can_join(flavor: Flavor, group: list[Flavor]) -> bool:
        is_apart = not any(cards[flavor.name] & cards[other.name] for other in group)
        return is_apart and all(
            count > len(group) for each in (*group, flavor) for count in by_size(host, each).values()
        )

    groups: list[list[Flavor]] = []
    for flavor in flavors:
        if group := next((group for group in groups if can_join(flavor, group)), None):
            group.append(flavor)
        else:
            groups.append([flavor])
    return groups


def _cards(host: ComputeHost, flavor: Flavor) -> set[str]:
    return {card.address for group in _offers(host, flavor) for offer in group if (card := host.card_at(offer.address))}


def _skipped(flavor: Flavor, host: str | None, reason: str) -> Outcome:
    return Outcome(CANARY_MARK, Verdict.SKIPPED, host=host, flavor=flavor.name, notes=(reason,))
