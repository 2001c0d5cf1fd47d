"""Retiring stale providers, and releasing orphaned allocations."""

from __future__ import annotations

from ...module_utils._model.hardware import Domain
from ...module_utils._model.wording import listing
from .._fleet.compute_host import ComputeHost
from .._nova.names import AttachmentType
from .preconditions import require_known_offers
from .repairs import HostRepairs, Repair


def retire(host: ComputeHost, repair: Repair, planned: HostRepairs) -> None:
    require_known_offers(host)
    for provider in (provider for provider in host.providers.values() if provider.name in repair.finding.devices):
        if provider.consumers:
            repair.obstacles.append(f"{provider.name} is allocated to {listing(provider.consumers)}.")
        else:
            # They are gone with it, so the run's log is their only record.
            traits = [trait for trait in provider.traits if trait.startswith("CUSTOM_")]
            planned.retire.append(provider.name)
            with_traits = f" with {listing(traits)}" if traits else ""
            repair.steps.append(f"delete the provider {provider.name}{with_traits}, which cannot be undone")


def release(host: ComputeHost, repair: Repair, planned: HostRepairs) -> None:
    consumer = repair.finding.subject
    held = host.allocations[consumer]
    sheltered = [domain for domain in host.domains if domain.uuid == consumer or _unbooked(host, domain) & held.keys()]
    if sheltered:
        repair.obstacles.append(f"It may be all that keeps other servers off the GPU of {listing(sheltered)}.")
    else:
        planned.release.append(consumer)
        repair.steps.append(f"release what {consumer} holds here, which cannot be undone")


def _unbooked(host: ComputeHost, domain: Domain) -> set[tuple[AttachmentType, str]]:
    """The providers of which a domain has more than its server is down for, as after a move that failed."""
    keys = [host.provider_key(gpu.attachment, gpu.address) for gpu in host.gpus_in(domain) if gpu.address]
    booked = host.allocations.get(domain.uuid, {})
    return {key for key in keys if keys.count(key) > booked.get(key, 0)}
