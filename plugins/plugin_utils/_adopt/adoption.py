"""Planning in reverse: from what a cloud offers today to the pools that would keep it so."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ...module_utils._model.errors import GpuError
from .._config.pools import PASSTHROUGH
from .._fleet.compute_host import ComputeHost
from .._fleet.fleet import Fleet
from .._fleet.snapshot import Snapshot
from .._nova.names import AttachmentType
from .._plan.fleet.plan import FleetPlan
from .._plan.fleet.scope import about
from .changes import changes_by_host
from .claims import Claim, claims_on
from .drafts import CardKey, Draft, card_key, gather, odd_ones_out, without
from .entries import Entry, entries_by_host
from .flavors import adopt_flavors
from .names import name_pools
from .notes import cloud_notes, host_notes
from .trial import plan_with, refused_cards
from .vgpu_definitions import Definitions, defined_claims, overrule_nova, parse_definitions


@dataclass
class Adoption:
    pools: dict[str, list[Entry]] = field(default_factory=dict)  # by host; empty for one that has no pool
    keeps_pci_out_of_placement: bool = False
    changes: dict[str, list[str]] = field(default_factory=dict)  # by host, what provision would still do
    host_notes: dict[str, list[str]] = field(default_factory=dict)  # what the pools do not express
    notes: list[str] = field(default_factory=list)  # likewise, of the whole cloud
    refusal: str | None = None  # why provision would not take the pools


def adopt(snapshot: Snapshot, vgpu_definitions: Mapping[str, object]) -> Adoption:
    """`vgpu_definitions` is by host, as typed."""
    fleet = Fleet(snapshot)
    _require_readings(fleet)
    definitions = {}
    for host in fleet.seen_computes:
        with about(host.name):
            definitions[host.name] = parse_definitions(vgpu_definitions.get(host.name))
    left_out: dict[CardKey, str] = {}
    drafts = _settled(fleet, gather(_claims(fleet, definitions, left_out)), left_out)

    result = Adoption(notes=list(cloud_notes(fleet, drafts)))
    try:
        if drafts:
            _try_out(fleet, drafts, result)
    except GpuError as error:
        result.refusal = str(error)
    entries = entries_by_host(drafts)
    for host in fleet.seen_computes:
        pools = result.pools[host.name] = entries.get(host.name, [])
        result.host_notes[host.name] = list(host_notes(host, pools, definitions[host.name], left_out))
    return result


def _require_readings(fleet: Fleet) -> None:
    """Pools that rest on half a reading would look complete."""
    unread = fleet.snapshot.cloud.unread if fleet.snapshot.cloud else {}
    for part in ("providers", "hypervisors", "flavors"):
        if part in unread:
            raise GpuError(f"The cloud's {part} could not be read. {unread[part]}")
    problems = []
    for host in fleet.hosts:
        errors = [config.error for config in host.record.nova.services] if host.record.nova else []
        if error := host.record.error or next(filter(None, errors), None):
            problems.append(f"{host.name} could not be read. {error}")
        elif host.record.facts and isinstance(host, ComputeHost) and not host.has_settings:
            problems.append(f"{host.name}: nova-compute was not found. Name its files in gpu_nova_config_files.")
    if problems:
        raise GpuError("\n".join([*problems[:20], "Mend that, or leave such hosts out of the inventory's groups."]))


def _claims(fleet: Fleet, definitions: Mapping[str, Definitions], left_out: dict[CardKey, str]) -> Iterator[Claim]:
    for host in fleet.seen_computes:
        for card in host.facts.cards:
            defined = definitions[host.name].get(card.address)
            try:
                if defined is not None and overrule_nova(host, card, defined):
                    yield from defined_claims(host, card, defined)
                else:
                    yield from claims_on(host, card)
            except GpuError as error:
                left_out[host.name, card.address] = str(error)


def _settled(fleet: Fleet, drafts: list[Draft], left_out: dict[CardKey, str]) -> list[Draft]:
    """Named, and without the cards that their pools cannot have or that the planner refuses."""
    left_out.update(each for draft in drafts for each in odd_ones_out(draft))
    hosts = fleet.seen_computes
    while True:
        drafts = without(drafts, left_out)
        left_out.update(_twins_of_strays(fleet, drafts))
        drafts = without(drafts, left_out)
        name_pools(fleet, drafts)
        entries = entries_by_host(drafts)
        refused = {
            (host.name, address): reason
            for host in hosts
            if host.name in entries
            for address, reason in refused_cards(host, entries[host.name]).items()
        }
        if refused.keys() <= left_out.keys():
            return drafts
        left_out |= refused
        names = {name for name, _ in refused}
        hosts = [host for host in hosts if host.name in names]


def _twins_of_strays(fleet: Fleet, drafts: Sequence[Draft]) -> Iterator[tuple[CardKey, str]]:
    """Without PCI in Placement, a pool's alias would also get the offered cards with its ids that are in no pool."""
    claims = [claim for draft in drafts if draft.attachment is AttachmentType.PCI for claim in draft.claims]
    pooled = set(map(card_key, claims))
    strays = {
        (card.pci_id, offer.address == card.address): f"{card.address} on {host.name}"
        for host in (() if fleet.pci_in_placement else fleet.seen_computes)
        for card in host.offered_cards
        if (host.name, card.address) not in pooled
        for offer in host.offers_on(card, AttachmentType.PCI)
    }
    for claim in claims:
        if stray := strays.get((claim.card.pci_id, claim.profile == PASSTHROUGH)):
            yield card_key(claim), f"Without PCI in Placement, no alias can tell it from {stray}, which is in no pool."


def _try_out(fleet: Fleet, drafts: Sequence[Draft], result: Adoption) -> None:
    plan = _plan_without_flavors(fleet, drafts, result)
    if fleet.cloud.knows("flavors"):
        result.notes += adopt_flavors(fleet, drafts, plan)
        plan = plan_with(fleet, entries_by_host(drafts), False if result.keeps_pci_out_of_placement else "auto")
    result.changes = changes_by_host(plan)
    result.notes += plan.warnings


def _plan_without_flavors(fleet: Fleet, drafts: Sequence[Draft], result: Adoption) -> FleetPlan:
    """`auto` could turn PCI in Placement on, which changes allocations. So it stays off wherever the pools allow."""
    entries = entries_by_host(drafts)
    if not fleet.pci_in_placement and any(draft.attachment is AttachmentType.PCI for draft in drafts):
        with contextlib.suppress(GpuError):
            plan = plan_with(fleet, entries, False)
            result.keeps_pci_out_of_placement = True
            return plan
    return plan_with(fleet, entries, "auto")
