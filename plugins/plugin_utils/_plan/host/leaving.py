"""A host that gives up all its pools: which of its cards and of Nova's lines are the collection's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ....module_utils._model.cloud import NOVA_PCI_TRAIT, Provider
from ....module_utils._model.hardware import HostFacts
from ....module_utils._model.nova import NovaChange, Service
from ....module_utils._nova_conf import options
from ....module_utils._nova_conf.merge import apply_change
from ..._config.pools import CLASS_PREFIX, parse_pools
from ..._deployers.change import CHART_DEPLOYERS
from ..._fleet.survey import Survey
from ..._nova.aliases import alias_class, named_aliases
from ..._nova.offers import offers_of
from .matching import can_serve


def cards_to_clear(survey: Survey, facts: HostFacts) -> list[str]:
    """The saved ones, and those on which a removed pool has left its VFs."""
    saved = [card.address for card in (facts.saved_layout.cards if facts.saved_layout else ())]
    offers = offers_of(survey.settings(Service.COMPUTE), facts, survey.release)
    offered = {facts.pf_of(offer.address) for offer in offers}
    absent = [pool for pool in parse_pools(survey.pools or []) if pool.absent]
    idle = (card for card in facts.cards if card.vfs and not card.vgpus and card.address not in {*saved, *offered})
    return [*saved, *(card.address for card in idle if any(can_serve(facts, card, pool) for pool in absent))]


def keeps_other_devices(survey: Survey, devices: NovaChange) -> bool:
    """Whether nova-compute goes on offering something, such as a NIC's VFs."""
    after = apply_change(survey.settings(Service.COMPUTE), devices, Service.COMPUTE, survey.release.major)
    return bool(after.device_specs or after.mdev_types)


def last_change(
    survey: Survey, devices: NovaChange, providers: Sequence[Provider], *, is_controller: bool
) -> NovaChange:
    """On a controller, the API reads the same aliases and pci_in_placement on behalf of all hosts. Under Helm,
    every nova-compute without settings of its own has the API's aliases.

    A deployer's own inputs may have lines of the same names, which no change of ours could take away.
    """
    settings = survey.settings(Service.COMPUTE)
    names = {pool.alias for pool in parse_pools(survey.pools or [])} if survey.writes_nova else set()
    shares_aliases = is_controller or survey.named_deployer in CHART_DEPLOYERS
    defined = () if shares_aliases else named_aliases(settings.aliases)
    ours = (alias["name"] for alias in defined if alias["name"] in names or alias_class(alias).startswith(CLASS_PREFIX))
    flags = [] if is_controller else [options.PCI_IN_PLACEMENT.name]
    # nova-compute would not start without this flag before its PCI providers are gone, so it follows their withdrawal.
    if not any(NOVA_PCI_TRAIT in provider.traits for provider in providers):
        flags.append(options.REPORT_IN_PLACEMENT.name)
    removes_flags = survey.writes_nova and not keeps_other_devices(survey, devices)
    return replace(
        devices,
        remove_aliases=tuple(dict.fromkeys(ours)),
        remove_flags=tuple(flag for flag in flags if removes_flags and getattr(settings, flag)),
    )
