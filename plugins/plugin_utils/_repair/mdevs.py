"""Reclaiming stranded mdevs, and recreating missing ones."""

from __future__ import annotations

from ...module_utils._cards.requests.vgpus import mdev_work
from ...module_utils._model.data import to_data
from ...module_utils._model.errors import GpuError
from ...module_utils._model.layout import Mdev
from .._audit.phrases import PROVISION
from .._audit.rules.devices import offered_by_another_service
from .._audit.rules.domains import is_offered, lost_mdevs, stranded_mdevs
from .._fleet.compute_host import ComputeHost
from .._nova.names import AttachmentType
from .preconditions import require_known_offers
from .repairs import HostRepairs, Repair


def reclaim(host: ComputeHost, repair: Repair, planned: HostRepairs) -> None:
    require_known_offers(host)
    providers = host.providers  # without Placement, nothing says that no server is about to attach it
    if any(problem.cards == repair.finding.cards for problem in offered_by_another_service(host)):
        repair.obstacles.append("Another service offers the card too, so the mdevs may be its own.")
        return
    cards = (card for card in host.facts.cards if card.address in repair.finding.cards)
    for mdev in (mdev for card in cards for mdev in stranded_mdevs(host, card)):
        provider = providers.get((AttachmentType.MDEV, mdev.parent))
        # Guests on other mdevs of a PF rule a fence out. None is needed where Nova does not hand this one out.
        can_fence = provider is not None and bool(provider.inventories) and not provider.consumers
        if _is_saved(host, mdev):
            repair.obstacles.append(f"{_named(mdev)} belongs to a pool, so it is left to {PROVISION}.")
        elif is_offered(host, mdev) and not can_fence:
            repair.obstacles.append(f"{_named(mdev)} cannot be fenced in Placement, so a boot could take it.")
        else:
            if provider and can_fence:
                planned.fence.append(provider.name)
            planned.remove.append(mdev)
            repair.steps.append(f"remove {_named(mdev)}")


def recreate(host: ComputeHost, repair: Repair, planned: HostRepairs) -> None:
    domains = (domain for domain in host.domains if host.name_of(domain) == repair.finding.subject)
    lost = (mdev for domain in domains for mdev in lost_mdevs(host, domain))
    # Servers can share a name, so the finding's own are those that it lists.
    for mdev in (mdev for mdev in lost if mdev.uuid in repair.finding.devices):
        if obstacle := _obstacle_to_creating(host, mdev, planned):
            repair.obstacles.append(obstacle)
        else:
            planned.create.append(mdev)
            repair.steps.append(f"create {_named(mdev)}")


def _obstacle_to_creating(host: ComputeHost, mdev: Mdev, planned: HostRepairs) -> str | None:
    if not _is_saved(host, mdev):
        provider = host.providers.get((AttachmentType.MDEV, mdev.parent))
        if not provider:
            return f"Neither a saved layout nor an allocation tells the parent and type of {mdev.uuid}."
        require_known_offers(host)
        if host.offers[AttachmentType.MDEV, mdev.parent].resource_class not in provider.inventories:
            return f"Nova's settings for {mdev.parent} changed after the server got it, so its type is not known."
    if (card := host.card_at(mdev.parent)) and card.dead:
        return f"Its card {card.address} is dead."
    # The module refuses all of a call for one entry, so its own check keeps such an entry out.
    try:
        mdev_work(host.facts, [{**to_data(each), "state": "present"} for each in (*planned.create, mdev)])
    except GpuError as error:
        return str(error)
    return None


def _is_saved(host: ComputeHost, mdev: Mdev) -> bool:
    return any(mdev in card.mdevs for card in host.saved_cards)


def _named(mdev: Mdev) -> str:
    return f"{mdev.uuid} ({mdev.type} on {mdev.parent})"
