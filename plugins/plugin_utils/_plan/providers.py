"""The providers that Placement must have once nova-compute runs with a host's plan."""

from __future__ import annotations

from collections.abc import Iterator

from .._nova.names import AttachmentType, provider_name
from .._steps.target import ProviderChange, ProviderState
from .fleet.flavors import provider_traits
from .fleet.plan import FleetPlan
from .host.plan import HostPlan


def expected_providers(plan: FleetPlan, host: HostPlan) -> tuple[ProviderChange, ...]:
    """Empty where Placement has them all already."""
    return (*_of_pools(plan, host), *_cleaned(host), *_restored(host))


def _of_pools(plan: FleetPlan, host: HostPlan) -> list[ProviderChange]:
    if host.root is None:
        return []
    reports_pci = host.now.reports_pci or plan.compute_changes[host.survey.name].report_in_placement
    former_traits = {each.name: each.traits for record in host.quarantine.returning for each in record.providers}
    providers, is_settled = [], True
    for share in (share for share in host.shares if share.attachment is AttachmentType.MDEV or reports_pci):
        for address, total in share.totals.items():
            name = provider_name(host.root.name, share.attachment, address)
            expected = ProviderChange(
                name=name,
                state=ProviderState.REPORTED,
                parent=host.root.uuid,
                totals={share.resource_class: total},
                traits=tuple(dict.fromkeys((*provider_traits(share), *former_traits.get(name, ())))),
            )
            providers.append(expected)
            found = host.now.provider(share.attachment, address)
            is_settled &= (
                found is not None
                and not found.fenced
                and set(expected.traits) <= set(found.traits)
                and expected.totals == {key: inventory.total for key, inventory in found.inventories.items()}
            )
    return [] if is_settled else providers


def _cleaned(host: HostPlan) -> Iterator[ProviderChange]:
    """Those of one_time_use cards, which stay reserved until an operator has cleaned them."""
    for provider in host.quarantine.cleaned:
        if provider not in host.withdrawal.providers:
            totals = {name: inventory.total for name, inventory in provider.inventories.items()}
            yield ProviderChange(name=provider.name, state=ProviderState.PRESENT, totals=totals)


def _restored(host: HostPlan) -> Iterator[ProviderChange]:
    """Those of cards that return from quarantine and are in no pool."""
    for record in host.restored if host.root else ():
        for former in record.providers:
            yield ProviderChange(
                name=former.name, state=ProviderState.REPORTED, totals=former.totals, traits=former.traits
            )
