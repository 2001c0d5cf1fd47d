"""Keeping the scheduler off a provider, and deleting one, without ever taking it from a server.

Nova resets what is reserved on an mdev provider, so there the fence is an allocation of everything. An allocation
on a PCI provider would stop nova-compute once the device is withdrawn, so there everything is reserved instead, and
aggregates, which Nova keeps, record that the reservation is ours and how much was reserved before.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Sequence

from .._model.cloud import FENCE_AGGREGATE, NOVA_PCI_TRAIT, Provider, fence_consumer
from .._model.errors import GpuError
from .._model.wording import listing
from .api import NotFoundError, UnavailableError
from .connection import Cloud
from .nova import name_consumers
from .placement import is_mdev_provider
from .provider_record import ProviderRecord, edit

_OWNER = "gpufleet.compute"
# The user of a fence that its run means to lift again. It is how the next run knows what a killed one left.
_TEMPORARY_USER = f"{_OWNER}.temporary"
# The last twelve digits of an aggregate with this start hold the earlier reservation.
_MARK_PREFIX = FENCE_AGGREGATE[:-12]


def refuse_if_used(cloud: Cloud, providers: Iterable[Provider], verb: str) -> None:
    used = [provider for provider in providers if provider.consumers]
    if used:
        names = name_consumers(cloud, {consumer for provider in used for consumer in provider.consumers})
        causes = "; ".join(f"{p.name} is in use by {listing(names[c] for c in p.consumers)}" for p in used)
        raise GpuError(f"Cannot {verb}: {causes}. Delete, shelve or move those servers first.")


def needs_fence(provider: Provider) -> bool:
    """Whether the scheduler could claim any of it, now or after Nova's next update."""
    fence = provider.allocations.get(fence_consumer(provider.uuid), {})
    lasts = not is_mdev_provider(provider)
    return any(
        entry.total > fence.get(name, 0) + entry.reserved * lasts for name, entry in provider.inventories.items()
    )


def is_temporary(cloud: Cloud, provider: Provider) -> bool:
    consumer = fence_consumer(provider.uuid)
    held = cloud.placement.get(f"/allocations/{consumer}") if consumer in provider.allocations else {}
    return held.get("user_id") == _TEMPORARY_USER


def fence_all(cloud: Cloud, providers: Sequence[Provider], temporary: bool = False) -> None:
    """All or none: after a failure, the fences that were not there before are lifted again."""
    attempted = []
    try:
        for provider in providers:
            attempted.append(provider)
            with contextlib.suppress(NotFoundError):
                edit(cloud.placement, provider, lambda record: _fence(cloud, record, temporary))
    except GpuError as error:
        if stuck := _lift_all(cloud, [provider for provider in attempted if not provider.fenced]):
            raise GpuError(f"{error} {listing(stuck)} may still be fenced; lift that with state unfenced.") from error
        raise


def drain(cloud: Cloud, provider: Provider) -> None:
    """Fence what its servers leave free."""

    def fence_the_rest(record: ProviderRecord) -> None:
        if NOVA_PCI_TRAIT in record.provider.traits:
            _reserve(record)
        elif record.provider.is_open:
            _allocate(record, _OWNER)

    with contextlib.suppress(NotFoundError):
        edit(cloud.placement, provider, fence_the_rest)


def lift(cloud: Cloud, provider: Provider) -> None:
    with contextlib.suppress(NotFoundError):
        edit(cloud.placement, provider, _lift)


def retire(cloud: Cloud, provider: Provider) -> None:
    def delete(record: ProviderRecord) -> None:
        refuse_if_used(cloud, [record.provider], "delete")
        # Placement deletes no provider with an allocation, so a reservation takes over from that kind of fence.
        if NOVA_PCI_TRAIT in record.provider.traits:
            _reserve(record)
        else:
            record.reserve_all()
        _release(record)
        record.placement.delete(record.path)

    with contextlib.suppress(NotFoundError):
        edit(cloud.placement, provider, delete)


def _fence(cloud: Cloud, record: ProviderRecord, temporary: bool) -> None:
    provider = record.provider
    refuse_if_used(cloud, [provider], "fence")
    if NOVA_PCI_TRAIT in provider.traits:
        if temporary:
            raise GpuError(f"Cannot fence: {provider.name} is a PCI provider, whose fence cannot be temporary.")
        _reserve(record)
    elif needs_fence(provider) or is_temporary(cloud, provider):
        lasts = not temporary or (provider.fenced and not is_temporary(cloud, provider))
        _allocate(record, _OWNER if lasts else _TEMPORARY_USER)


def _reserve(record: ProviderRecord) -> None:
    if all(entry["reserved"] == entry["total"] for entry in record.inventories.values()):
        return  # someone else's reservation must not become ours to lift
    earlier = max(entry["reserved"] for entry in record.inventories.values())  # Nova gives it a single class
    # Marked first, so that a run that is killed here leaves no reservation without an owner.
    record.put("aggregates", sorted({*_foreign_aggregates(record), FENCE_AGGREGATE, f"{_MARK_PREFIX}{earlier:012x}"}))
    record.reserve_all()


def _allocate(record: ProviderRecord, user: str) -> None:
    """Placement grants all that was read as free only while nobody has taken a part since, which makes this atomic."""
    provider = record.provider
    if is_mdev_provider(provider):
        # Nova is about to do the same, which would free what the fence does not hold.
        record.update_inventories({name: {"reserved": 0} for name in record.inventories})
    capacity = {
        name: int((entry["total"] - entry["reserved"]) * entry["allocation_ratio"])
        - sum(provider.allocations[consumer].get(name, 0) for consumer in provider.consumers)
        for name, entry in record.inventories.items()
    }
    for name, amount in capacity.items():
        if amount > record.inventories[name]["max_unit"]:
            raise GpuError(f"Cannot fence: {provider.name} lets nobody hold all {amount} of {name}. Raise max_unit.")
    body = {
        "allocations": {
            provider.uuid: {"resources": {name: amount for name, amount in capacity.items() if amount > 0}}
        },
        "consumer_generation": record.fence_generation,
        "project_id": _OWNER,
        "user_id": user,
    }
    record.placement.request("PUT", f"/allocations/{fence_consumer(provider.uuid)}", body)


def _lift(record: ProviderRecord) -> None:
    marks = [aggregate for aggregate in record.aggregates if aggregate.startswith(_MARK_PREFIX)]
    if marks:
        # A mark outlives the fence when Nova rewrites the inventory. What is reserved after that is not ours.
        if record.provider.fenced:
            earlier = max(int(mark[-12:], 16) for mark in marks)
            record.update_inventories(
                {name: {"reserved": min(earlier, entry["total"])} for name, entry in record.inventories.items()}
            )
        record.put("aggregates", _foreign_aggregates(record))
    _release(record)


def _lift_all(cloud: Cloud, providers: Sequence[Provider]) -> list[str]:
    """Returns those that may keep their fence. An outage is waited for once, and not for each of hundreds."""
    stuck: list[str] = []
    for position, provider in enumerate(providers):
        try:
            lift(cloud, provider)
        except UnavailableError:
            return [*stuck, *(rest.name for rest in providers[position:])]
        except GpuError:
            stuck.append(provider.name)
    return stuck


def _release(record: ProviderRecord) -> None:
    consumer = fence_consumer(record.provider.uuid)
    if consumer in record.provider.allocations:
        record.placement.delete(f"/allocations/{consumer}")


def _foreign_aggregates(record: ProviderRecord) -> list[str]:
    return [aggregate for aggregate in record.aggregates if not aggregate.startswith(_MARK_PREFIX)]
