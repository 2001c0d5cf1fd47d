"""Rules about dead and quarantined cards."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._model.errors import GpuError
from ....module_utils._model.hardware import Card
from ....module_utils._model.whereabouts import quarantined_cards
from ....module_utils._model.wording import listing
from ....module_utils._nova_conf import options
from ..._fleet.compute_host import ComputeHost
from ..._fleet.unknown import Unknown
from ..._nova.device_spec import valid_specs
from ..._plan.host.quarantine import cards_named
from ..._text import command
from ..findings import ERROR, WARNING, Problem
from ..phrases import REPAIR, model_name, parents_setting, place, restart, setting, typed
from ..register import on_compute


@on_compute("card-dead")
def dead(host: ComputeHost) -> Iterator[Problem]:
    for card in (card for card in host.facts.cards if card.dead):
        users = host.users_of_card(card)
        offered = is_schedulable(host, card)
        effects = ["Nova keeps choosing it"] if offered else []
        if users:
            effects.append(f"it is held by {listing(users)}")
        device = f"/sys/bus/pci/devices/{card.address}"
        steps = ". ".join(_withdrawal(host, card)) if offered and host.has_settings else ""
        yield Problem(
            card.address,
            f"The config space of this {model_name(card)} reads all ff, so it has fallen off the bus"
            f"{''.join(f'; {effect}' for effect in effects)}.",
            f"{'Move or delete its guests. ' if users else ''}"
            f"Run `echo 1 > {device}/remove; echo 1 > /sys/bus/pci/rescan`, and power-cycle the host if it stays dead."
            f"{f' Until it is back, keep Nova off it with {REPAIR}.' if offered else ''}"
            f"{f' Or by hand: {steps}, then {restart(host.service)}.' if steps else ''}",
            ERROR if effects else WARNING,
            cards=(card.address,),
        )


@on_compute("card-quarantined")
def quarantined(host: ComputeHost) -> Iterator[Problem]:
    records = quarantined_cards(host.facts)
    for address, record in records.items():
        if record not in host.facts.quarantine:
            cause = f"Its address has changed, and Nova may offer it until the next run: {record.reason}."
            yield Problem(address, cause, f"Run {REPAIR}.", cards=(address,))
            continue
        playbook = ("ansible-playbook", "gpufleet.compute.reinstate")
        reinstate = command(*playbook, "--limit", host.name, "-e", f"gpu_reinstate={address}")
        fix = f"Once it is replaced and out of gpu_quarantine, run {reinstate}."
        yield Problem(address, f"It is kept out of scheduling, because {record.reason}.", fix, cards=(address,))
    try:
        named = cards_named(host.facts, host.record.quarantine, "gpu_quarantine")
    except GpuError as error:
        raise Unknown(str(error)) from error
    left = {record.moved_from for record in records.values() if not host.facts.card(record.moved_from or "")}
    for address in (address for address in named if address not in (*records, *left)):
        cause = "gpu_quarantine names it, and no run has taken it out of scheduling yet."
        yield Problem(address, cause, f"Run {REPAIR}.", cards=(address,))


def _withdrawal(host: ComputeHost, card: Card) -> Iterator[str]:
    """The edits that leave Nova every offer but those on dead cards."""
    own = host.offers_on(card)
    kept = [each for each in host.all_offers if not ((other := host.card_at(each.address)) and other.dead)]
    for mdev_type in dict.fromkeys(offer.mdev_type for offer in own if offer.mdev_type):
        parents = [offer.address for offer in kept if offer.mdev_type == mdev_type]
        line = typed(host.service, options.ENABLED_MDEV_TYPES)
        yield parents_setting(host, mdev_type, parents) if parents else f"Take {mdev_type} out of {line.name}"
    for text in host.settings.device_specs:
        specs = valid_specs([text])
        if any(offer.spec in specs for offer in own):
            line = typed(host.service, options.DEVICE_SPEC, text)
            entries = [
                {**each.spec.entry, "address": each.address} for each in kept if each.spec and each.spec in specs
            ]
            replacement = setting(host, options.DEVICE_SPEC, entries)
            yield f"Replace the line {place(line)} with {replacement}" if entries else f"Remove the line {place(line)}"


def is_schedulable(host: ComputeHost, card: Card) -> bool:
    """Taken to be so where Nova's settings are not known."""
    if not host.has_settings:
        return True
    supplies = [supply for supply in host.supplies if supply.card is card]
    # What guests have counts as well, because it is free once they go. For a quarantined card no more can be done.
    counts_used = card.address not in quarantined_cards(host.facts)
    return any(
        supply.offers if supply.advertised is None else supply.advertised > (0 if counts_used else supply.used)
        for supply in supplies
    )
