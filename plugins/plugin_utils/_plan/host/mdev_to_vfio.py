"""A card that made mdevs and, under a newer driver, uses vendor VFIO. Its pool needs a successor."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence

from ....module_utils._model.cloud import Flavor
from ....module_utils._model.errors import GpuError
from ....module_utils._model.wording import listing
from ..._config.pools import Pool
from ..._nova.names import AttachmentType, provider_device
from .current_state import CurrentState
from .shares import PoolShare

_NOT_VENDOR_VFIO = "mechanism != 'vendor-vfio'"


def refuse_reused_class(now: CurrentState, share: PoolShare, flavors: Sequence[Flavor]) -> None:
    """A flavor that asks for the class of an mdev would get a VF allocated, and boot with no GPU."""
    if share.attachment is not AttachmentType.PCI or not share.kind or not _was_made_of_mdevs(now, share):
        return
    saved = now.facts.saved_layout.cards if now.facts.saved_layout else ()
    mdevs = {mdev.uuid for card in saved if share.pool.name in card.pools for mdev in card.mdevs}
    guests = [str(each) for each in now.facts.libvirt.domains if each.mdevs and (not mdevs or mdevs & set(each.mdevs))]
    raise GpuError(
        f"{share.card.address} now uses vendor VFIO, and pool {share.pool.name} was made of mdevs. Their class "
        f"{share.resource_class} cannot be reused: its flavors would boot with no GPU. "
        f"{proposal(share.pool, flavors)}"
        + (f"\nThese cannot start here, and must be resized to those flavors: {listing(guests)}." if guests else "")
    )


def proposal(pool: Pool, flavors: Sequence[Flavor]) -> str:
    """The pool that takes over, as a line for gpu_pools, and the flavors that it replaces."""
    asking = [each.name for each in flavors if any(key.endswith(f":{pool.resource_class}") for key in each.extra_specs)]
    old_names = list(dict.fromkeys([*(flavor.name for flavor in pool.flavors), *asking]))
    successor = {
        "name": f"{pool.name}-vfio",
        "profile": pool.profile,
        "cards": [*pool.addresses, *pool.pci_ids, *pool.models],
        "where": _narrowed(pool, "mechanism == 'vendor-vfio'"),
        "max_cards": pool.max_cards,
        "per_card": pool.per_card,
        "traits": list(pool.traits),
        "flavors": [
            _without_blanks(vars(flavor) | {"name": f"{flavor.name}-vfio", "projects": list(flavor.projects)})
            for flavor in pool.flavors
        ],
    }
    return (
        f"Give {pool.name} `where: {json.dumps(_narrowed(pool, _NOT_VENDOR_VFIO))}`, and add this pool:\n"
        f"- {json.dumps(_without_blanks(successor))}"
        + (f"\nIts flavors take the place of {listing(old_names)}." if old_names else "")
    )


def _was_made_of_mdevs(now: CurrentState, share: PoolShare) -> bool:
    saved = now.facts.saved(share.card.address)
    reported = (
        each for each in now.providers if (device := provider_device(each)) and device[0] is AttachmentType.MDEV
    )
    return (
        bool(saved and saved.mdevs and share.pool.name in saved.pools)
        or any(
            offer.attachment is AttachmentType.MDEV and offer.resource_class == share.resource_class
            for offer in now.offers
        )
        or any(share.resource_class in provider.inventories for provider in reported)
    )


def _narrowed(pool: Pool, test: str) -> str:
    return f"({pool.where}) && {test}" if pool.where else test


def _without_blanks(entry: Mapping[str, object]) -> dict[str, object]:
    return {key: value for key, value in entry.items() if value not in (None, [], {})}
