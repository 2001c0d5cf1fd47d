"""What the adopted pools do not express, and what the operator has still to do."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ...module_utils._model.errors import GpuError
from ...module_utils._model.wording import listing
from .._audit.phrases import model_name, some
from .._fleet.compute_host import ComputeHost
from .._fleet.fleet import Fleet
from .claims import claims_on
from .drafts import CardKey, Draft
from .entries import Entry
from .vgpu_definitions import Definitions, overrule_nova, role_units


def cloud_notes(fleet: Fleet, drafts: Sequence[Draft]) -> Iterator[str]:
    if unseen := [host.name for host in fleet.computes if not host.record.in_run]:
        yield f"This run left out {some(unseen)}. Hosts share pools, aliases and flavors, so adopt them all in one run."
    for name in sorted(fleet.gpu_aliases.keys() - {draft.alias for draft in drafts}):
        yield f"The alias {name} is no pool's. A pool has one alias, which selects all of its class and nothing else."


def host_notes(
    host: ComputeHost, pools: Sequence[Entry], definitions: Definitions, left_out: Mapping[CardKey, str]
) -> Iterator[str]:
    adopted = {address for pool in pools for address in pool["cards"]}
    by_reason = defaultdict(list)
    for card in host.facts.cards:
        if card.address not in adopted:
            reason = left_out.get((host.name, card.address), "Nova does not offer it.")
            by_reason[model_name(card), reason].append(card.address)
    for (model, reason), addresses in by_reason.items():
        yield f"In no pool: {listing(addresses)} ({model}). {reason}"
    if gone := sorted(address for _, address in host.offers if not host.card_at(address)):
        yield f"Nova's settings name {some(gone)}, which the host does not have."
    yield from _definition_notes(host, definitions)
    for domain in host.facts.libvirt.domains:
        if lost := [uuid for uuid in domain.mdevs if uuid not in host.mdevs]:
            yield f"The {domain} has lost the mdev {listing(lost)}. Run repair first, or a new mdev may take its place."
    if units := role_units(host.facts):
        yield f"After provision, retire the units of stackhpc.linux.vgpu as docs/guides/adopt.md says: {some(units)}."
    if not pools:
        yield "It has no pool, so take it out of gpu_compute before provision."


def _definition_notes(host: ComputeHost, definitions: Definitions) -> Iterator[str]:
    for address, defined in definitions.items():
        card = host.facts.card(address)
        if card is None:
            yield f"vgpu_definitions names {address}, which is no GPU here."
        elif not overrule_nova(host, card, defined):
            with contextlib.suppress(GpuError):  # it is then in no pool, and has its note
                if defined != {claim.kind.id: claim.count for claim in claims_on(host, card) if claim.kind}:
                    yield f"Nova offers {address} otherwise than vgpu_definitions says. The pools follow Nova."
