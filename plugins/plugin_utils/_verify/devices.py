"""Whether the GPUs that a domain names are there and alive. The audit reports these by card, and verify by guest."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils._model.wording import listing
from .._audit.findings import Problem
from .._audit.rules import cards, domains
from .._fleet.guest import Guest


def dead_cards(guest: Guest) -> Iterator[Problem]:
    if dead := {gpu.card.address for gpu in guest.gpus if gpu.card and gpu.card.dead}:
        yield from (problem for problem in cards.dead(guest.host) if problem.subject in dead)


def missing_mdevs(guest: Guest) -> Iterator[Problem]:
    return domains.mdev_missing_in(guest.host, guest.domain)


def missing_functions(guest: Guest) -> Iterator[Problem]:
    if gone := [gpu.address for gpu in guest.gpus if gpu.address and gpu.address not in guest.host.functions]:
        yield Problem(
            guest.server.name,
            f"Its domain {guest.domain.name} names {listing(gone)}, which the host does not have.",
            "Bring the card or its VFs back. gpufleet.compute.audit says how.",
        )
