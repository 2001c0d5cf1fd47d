"""Hosts that the cloud knows, and on which Nova's files were not found. What Nova offers there is not known."""

from __future__ import annotations

from collections.abc import Sequence

from ....module_utils._cards.guard import takes_away
from ....module_utils._model.nova import Service
from .plan import HostPlan

NOT_FOUND = (
    "Placement knows this host, but nova-compute was not found on it. "
    "Start it, or name its files in gpu_nova_config_files, and run again."
)


def is_unseen(host: HostPlan) -> bool:
    return host.root is not None and host.survey.nova.config(Service.COMPUTE) is None


def takes_devices(host: HostPlan) -> bool:
    """Whether the plan takes from the host something that Nova offers, or may offer."""
    facts = host.now.facts
    taken = (takes_away(facts, card, step) for card in facts.cards for step in host.work.steps.get(card.address, ()))
    return bool(host.withdrawal.offers or host.withdrawal.providers) or any(taken)


def unseen_holds(hosts: Sequence[HostPlan]) -> dict[str, str]:
    """By host, why its cards stay as they are."""
    reason = f"No card changes, because what Nova offers here is not known. {NOT_FOUND}"
    return {host.survey.name: reason for host in hosts if is_unseen(host) and takes_devices(host)}
