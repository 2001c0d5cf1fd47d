"""What `provision` would still do with the adopted pools, in words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from ...module_utils._cards.changes import CreateVgpu
from ...module_utils._cards.reconcile import layout_after
from ...module_utils._model.layout import Layout
from ...module_utils._model.nova import Service
from ...module_utils._nova_conf.merge import apply_change
from .._audit.phrases import some
from .._fleet.survey import CONTROLLER_SERVICES, Survey
from .._nova.aliases import aliases_by_name
from .._plan.fleet.flavors import provider_traits
from .._plan.fleet.plan import FleetPlan, needs
from .._plan.host.plan import HostPlan


def changes_by_host(plan: FleetPlan) -> dict[str, list[str]]:
    changes = {host.survey.name: [*_on_cards(host), *_on_offers(plan, host)] for host in plan.scope.hosts}
    for survey in plan.scope.controllers:
        changes.setdefault(survey.name, []).extend(_on_controller(plan, survey))
    return changes


def _on_cards(host: HostPlan) -> Iterator[str]:
    for address, steps in host.work.steps.items():
        yield from (str(step) for step in steps if not isinstance(step, CreateVgpu))
        created = Counter(step.vgpu.type for step in steps if isinstance(step, CreateVgpu))
        yield from (f"create {count} x {type_id} on {address}" for type_id, count in created.items())
    yield from (f"quarantine the dead card {record.address}" for record in host.quarantine.new)
    saved = host.now.facts.saved_layout or Layout()
    if layout_after(saved, [card.layout for card in host.cards if not card.blocked]) != saved:
        yield "save the cards' layout, and restore it at each boot"


def _on_offers(plan: FleetPlan, host: HostPlan) -> Iterator[str]:
    offered = {(offer.address, offer.mdev_type) for offer in host.now.offers}
    planned = {(offer.address, offer.mdev_type) for share in host.shares for offer in share.offers}
    withdrawn = {(offer.address, offer.mdev_type) for offer in host.withdrawal.offers}
    for verb, offers in (
        ("stop offering", withdrawn - planned),
        ("for a moment withdraw", withdrawn & planned),
        ("start offering", planned - offered),
    ):
        if offers:
            yield f"{verb} {some(sorted({address for address, _ in offers}))}"
    if host.withdrawal.providers:
        yield f"delete the idle providers {some(sorted(provider.name for provider in host.withdrawal.providers))}"
    traits = {
        trait
        for share in host.shares
        for address in share.totals
        if (provider := host.now.provider(share.attachment, address))
        for trait in set(provider_traits(share)) - set(provider.traits)
    }
    if traits:
        yield f"add {some(sorted(traits))} to the traits of its providers"
    change = plan.compute_changes[host.survey.name]
    if change.report_in_placement and not host.now.reports_pci:
        yield "turn on report_in_placement, which cannot be undone and adds its GPUs to each guest's allocation"
    if needs(host.survey, change, [Service.COMPUTE]):
        yield "rewrite the GPU settings of nova-compute, and restart it"


def _on_controller(plan: FleetPlan, survey: Survey) -> Iterator[str]:
    change = plan.controller_changes[survey.name]
    if not needs(survey, change, CONTROLLER_SERVICES):
        return
    defined = aliases_by_name(survey.settings(Service.API).aliases)
    for alias in change.aliases:
        if defined.get(alias["name"]) != (alias,):
            yield f"{'rewrite' if alias['name'] in defined else 'add'} the alias {alias['name']}"
    yield from (f"remove the alias {name}" for name in change.remove_aliases)
    before = survey.settings(Service.SCHEDULER)
    after = apply_change(before, change, Service.SCHEDULER, survey.release.major)
    if after.enabled_filters != before.enabled_filters:
        yield f"see that the scheduler has {some(change.filters)}"
    if after.pci_in_placement != before.pci_in_placement:
        yield "turn on pci_in_placement"
    yield "restart the services whose settings change"
