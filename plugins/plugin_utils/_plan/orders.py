"""A plan as the arguments that the roles give to modules. A step that is null has nothing to do."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ...module_utils._cards.reconcile import layout_after, waits_for_reset
from ...module_utils._model.cloud import Provider
from ...module_utils._model.data import to_data
from ...module_utils._model.layout import Layout
from ...module_utils._model.nova import NovaChange, Service
from .._fleet.survey import CONTROLLER_SERVICES, Survey
from .._nova.names import AttachmentType, provider_device, provider_name
from .fleet.deployer_changes import (
    compute_inputs,
    compute_note,
    computes_to_await,
    controller_inputs,
    controller_note,
    held_controllers,
    waits_to_withdraw,
)
from .fleet.flavors import is_settled, provider_traits
from .fleet.plan import FleetPlan, needs
from .host.plan import HostPlan
from .host.unseen_nova import NOT_FOUND, is_unseen
from .host.withdrawal import Withdrawal
from .table import host_table


def no_orders() -> dict[str, Any]:
    """Every key that the roles read."""
    return {
        "refusal": None,
        "table": None,
        "identity": None,
        "pending": [],
        "held": [],
        # Preparing the host
        "prepares": False,
        "kernel": None,
        "driver": None,
        "reboot": False,
        # Changing its cards
        "changes_cards": False,
        "fence": None,
        "quarantine": None,
        "withdraw": None,
        "retire": None,
        "layout": None,
        "boot_unit": None,
        # Offering them
        "compute": None,
        "resume": False,
        "placement": None,
        "reinstate": None,
        "controller": None,
        "flavors": [],
        # A deployer's inputs
        "interim_inputs": None,
        "inputs": None,
        "inputs_wait": False,
        "controller_inputs": None,
    }


def orders_by_host(plan: FleetPlan, boot_code: str = "") -> dict[str, dict[str, Any]]:
    """`boot_code` is the digest of the archive that the boot unit should run."""
    orders = {host.survey.name: no_orders() | _compute_orders(plan, host) for host in plan.scope.hosts}
    for host in plan.scope.hosts:
        orders[host.survey.name] |= compute_inputs(plan, host, orders)
        orders[host.survey.name]["boot_unit"] = _boot_unit_differs(host, boot_code, orders[host.survey.name]) or None
    # A card that waits holds up nothing but itself.
    waiting_computes = {
        host.survey.name for host in plan.scope.hosts if orders[host.survey.name]["pending"] != _waiting_cards(host)
    }
    controllers_wait = False
    for survey in plan.scope.controllers:
        own, change = orders.get(survey.name, no_orders()), plan.controller_changes[survey.name]
        lacking = needs(survey, change, CONTROLLER_SERVICES)
        waits = lacking and (not survey.writes_nova or bool(computes_to_await(plan) or held_controllers(plan)))
        controllers_wait |= waits
        orders[survey.name] = own | {
            "controller_inputs": controller_inputs(plan, survey),
            "controller": _edit(survey, change, services=_sharing_services(survey)) if lacking and not waits else None,
            "pending": list(dict.fromkeys([*own["pending"], *([controller_note(plan, survey)] if waits else [])])),
        }
    existing = {flavor.name: flavor for flavor in plan.scope.cloud.flavors} if plan.scope.cloud else {}
    ready = _ready_flavors(plan, waiting_computes, controllers_wait) if plan.scope.cloud else []
    flavors = [entry for entry in ready if not is_settled(entry, existing.get(entry["name"]))]
    orders |= {name: no_orders() | {"refusal": reason} for name, reason in plan.refusals.items()}
    for name, reason in plan.postponed.items():
        own = orders.get(name, no_orders())
        orders[name] = own | {"pending": [reason, *own["pending"]]}
    return {name: each | {"flavors": flavors} for name, each in orders.items()}


def _boot_unit_differs(host: HostPlan, boot_code: str, orders: dict[str, Any]) -> bool:
    unit = host.now.facts.boot_unit
    if unit is None or host.survey.has_no_pools:
        return False
    return bool(orders["layout"]) or unit.outdated or (unit.enabled and unit.code != boot_code)


def _sharing_services(survey: Survey) -> list[str]:
    """A nova-compute on a controller reads the same file, and would otherwise be left with old settings."""
    return list(dict.fromkeys(config.service.value for config in survey.nova.services))


def _edit(survey: Survey, change: NovaChange, **more: Any) -> dict[str, Any]:
    """The arguments of nova_gpu_config."""
    return {**to_data(change), **({"force": True} if survey.overrules_detection else {}), **more}


def _preparation_orders(host: HostPlan) -> dict[str, Any]:
    needed = host.preparation
    kernel = {"iommu": needed.sets_arguments or None, "allow_unsafe_interrupts": needed.unsafe_interrupts}
    steps = {
        "kernel": {key: value for key, value in kernel.items() if value is not None} or None,
        "driver": to_data(needed.install),
        "reboot": needed.needs_reboot and not needed.obstacle,
    }
    table = [*host_table(host), needed.note]
    return steps | {"prepares": any(steps.values()), "table": table, "pending": [needed.note]}


def _compute_orders(plan: FleetPlan, host: HostPlan) -> dict[str, Any]:
    if host.preparation.is_needed and host.survey.name not in plan.holds:
        return _preparation_orders(host)
    survey, facts, withdrawal = host.survey, host.now.facts, host.withdrawal
    if survey.name in plan.holds:
        # Cards that are out of service are closed all the same, since that needs nothing of nova-compute.
        withdrawal = replace(withdrawal, fenced=_fences_of_cards_out_of_service(host))
    compute, change = survey.nova.config(Service.COMPUTE), plan.compute_changes[survey.name]
    lacking = needs(survey, change, [Service.COMPUTE])
    pending = _pending(plan, host, lacking)
    node = plan.scope.cloud.hypervisors_by_root.get(host.root.uuid) if plan.scope.cloud and host.root else None
    orders = {
        "table": host_table(host),
        "identity": {"compute_id": survey.nova.compute_id, "names": survey.host_names} if host.root else None,
        "pending": pending + _waiting_cards(host),
        "held": [f"{card.layout.address} is left as it is. {card.trouble}" for card in host.held_cards],
        "fence": _fence_states(withdrawal) or None,
        "quarantine": to_data(host.quarantine.unsaved) or None,
        "resume": bool(node and node.paused),
    }
    closes_cards = bool(withdrawal.draining or withdrawal.unfenced or host.quarantine.unsaved)
    closes_cards |= any(provider.is_open for provider in withdrawal.fenced)
    if survey.name in plan.holds:
        return orders | {"changes_cards": closes_cards}
    if waits_to_withdraw(host):
        edits = bool(survey.writes_nova and withdrawal.offers)
        return orders | {
            "withdraw": _edit(survey, host.interim) if edits else None,
            "changes_cards": closes_cards or edits,
        }
    layouts, saved = [card.layout for card in host.cards if not card.blocked], facts.saved_layout or Layout()
    # After an edit without a restart, nova-compute may still offer what its files no longer do.
    withdraws = withdrawal.offers or (withdrawal.providers and compute and (compute.restart_pending or compute.stale))
    orders |= {
        "withdraw": _edit(survey, host.interim, restart_stale=True) if withdraws and survey.writes_nova else None,
        "retire": _states(withdrawal.providers, "absent") or None,
        "layout": to_data(layouts) if host.work.steps or layout_after(saved, layouts) != saved else None,
        "compute": _edit(survey, change) if lacking and survey.writes_nova else None,
        "placement": None if pending else [*_placement(plan, host), *_returning_providers(host)] or None,
        # Last of all, so that a run that does not get there can be repeated.
        "reinstate": None if pending else [record.address for record in host.quarantine.returning] or None,
    }
    return orders | {"changes_cards": closes_cards or any(orders[step] for step in ("withdraw", "retire", "layout"))}


def _fences_of_cards_out_of_service(host: HostPlan) -> list[Provider]:
    troubled = {card.layout.address for card in host.cards if card.trouble}
    devices = ((provider, provider_device(provider)) for provider in host.withdrawal.fenced)
    return [provider for provider, device in devices if device and host.now.card_address(device[1]) in troubled]


def _fence_states(withdrawal: Withdrawal) -> list[dict[str, Any]]:
    return [
        *_states(withdrawal.draining, "draining"),
        *_states(withdrawal.fenced, "fenced"),
        *_states(withdrawal.unfenced, "unfenced"),
    ]


def _states(providers: Sequence[Provider], state: str) -> list[dict[str, Any]]:
    return [{"name": provider.name, "state": state} for provider in providers]


def _returning_providers(host: HostPlan) -> list[dict[str, Any]]:
    released = [
        {
            "name": provider.name,
            "state": "present",
            "inventories": {name: {"total": each.total, "reserved": 0} for name, each in provider.inventories.items()},
        }
        for provider in host.quarantine.cleaned
        if provider not in host.withdrawal.providers
    ]
    return released + [
        {"name": former.name, "state": "reported", "inventories": former.totals, "traits": list(former.traits)}
        for record in (host.restored if host.root else ())
        for former in record.providers
    ]


def _pending(plan: FleetPlan, host: HostPlan, lacking: bool) -> list[str]:
    compute = host.survey.nova.config(Service.COMPUTE)
    if reason := plan.holds.get(host.survey.name):
        return [reason]
    if waits_to_withdraw(host):
        return [compute_note(plan, host)]
    if is_unseen(host):
        return [f"{NOT_FOUND} The settings for it are in nova/{host.survey.name}.conf."]
    if compute is None:
        return [
            f"nova-compute was not found. Install it and run again; its settings are in nova/{host.survey.name}.conf."
        ]
    if (lacking or (compute.stale and host.survey.writes_nova)) and not host.survey.restarts_compute:
        return [compute_note(plan, host)]
    if compute.running is False:
        return ["nova-compute is stopped. Start it, and run again."]
    if plan.scope.cloud and not host.root:
        return ["Placement does not know this host yet. Start nova-compute, and run again."]
    return []


def _waiting_cards(host: HostPlan) -> list[str]:
    facts, notes = host.now.facts, []
    for card in host.cards:
        found = facts.card(card.layout.address)
        if found and waits_for_reset(found, card.layout):
            notes.append(f"{card.trouble}. Then run again.")
        elif card.provisional and card.layout.address not in host.work.steps:
            notes.append(
                f"{card.layout.address} does not show its vGPU types. Check `nvidia-smi vgpu -s`, and run again."
            )
    return notes


def _placement(plan: FleetPlan, host: HostPlan) -> list[dict[str, Any]]:
    """The providers that Nova must come to report, unless Placement has them all already."""
    if host.root is None:
        return []
    reports_pci = host.now.reports_pci or plan.compute_changes[host.survey.name].report_in_placement
    former_traits = {each.name: each.traits for record in host.quarantine.returning for each in record.providers}
    providers, settled = [], True
    for share in (share for share in host.shares if share.attachment is AttachmentType.MDEV or reports_pci):
        for address, total in share.totals.items():
            inventories = {share.resource_class: total}
            name = provider_name(host.root.name, share.attachment, address)
            traits = dict.fromkeys((*provider_traits(share), *former_traits.get(name, ())))
            providers.append(
                {
                    "name": name,
                    "parent": host.root.uuid,
                    "state": "reported",
                    "inventories": inventories,
                    "traits": list(traits),
                }
            )
            found = host.now.provider(share.attachment, address)
            settled &= (
                found is not None
                and not found.fenced
                and set(traits) <= set(found.traits)
                and inventories == {key: inventory.total for key, inventory in found.inventories.items()}
            )
    return [] if settled else providers


def _ready_flavors(plan: FleetPlan, waiting_computes: set[str], controllers_wait: bool) -> list[dict[str, Any]]:
    """A flavor waits until it could boot, so that an existing one is not pointed at what is not there yet."""
    ready = []
    for entry in plan.scope.pools:
        if entry.shares:
            served = set(entry.shares_by_host) - waiting_computes
            waits = not served or (controllers_wait and entry.shares[0].attachment is AttachmentType.PCI)
        else:
            waits = bool(waiting_computes)
        ready += [] if waits else plan.flavors[entry.pool.name].entries
    return ready
