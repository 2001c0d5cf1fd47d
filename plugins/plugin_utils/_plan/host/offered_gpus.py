"""An offer as a server's request sees it: by its class, its traits and its ids."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from ....module_utils._model.cloud import Provider
from ....module_utils._model.hardware import Card, Function, VgpuType
from ....module_utils._model.layout import CardLayout
from ....module_utils._model.profiles import short_name
from ..._fleet.servers import ServerRequest
from ..._nova.aliases import Alias, alias_matches, alias_selects
from ..._nova.device_spec import device_type
from ..._nova.names import AttachmentType, pci_traits, provider_device
from ..._nova.offers import Offer
from .current_state import CurrentState
from .matching import types_of


@dataclass(frozen=True, kw_only=True)
class OfferedGpu:
    """What a request can tell of an offer. Offers that are equal in all of it serve the same requests."""

    attachment: AttachmentType | None  # None while the card hides its types
    resource_class: str | None  # None on a host that does not report its PCI devices
    kind: str | None  # what the guest gets, such as A100-10C or 10de:17c2; None where that is unknown
    traits: frozenset[str] = frozenset()
    pool: str | None = None
    pci_tags: tuple[object, ...] = ()  # all that an alias reads from the two fields below
    function: Function | None = field(default=None, compare=False)
    offer: Offer | None = field(default=None, compare=False)

    def has_ids_of(self, alias: Alias) -> bool:
        return self.function is not None and self.offer is not None and alias_matches(alias, self.function, self.offer)

    def serves_alias(self, definitions: Sequence[Alias], through_placement: bool) -> bool:
        if not through_placement:
            return any(map(self.has_ids_of, definitions))
        # Placement cannot be asked for one of several classes, so Nova refuses an alias with several lines.
        if len(definitions) != 1 or self.resource_class is None or self.offer is None:
            return False
        return self.has_ids_of(definitions[0]) and alias_selects(definitions[0], self.offer, True)

    def serves_class(self, request: ServerRequest, device_traits: frozenset[str]) -> bool:
        """A required trait that is not among the `device_traits` is asked of the host, which no plan changes."""
        return (
            self.resource_class == request.resource_class
            and request.required_traits & device_traits <= self.traits
            and not request.forbidden_traits & self.traits
        )


Counted = tuple[str, OfferedGpu, int]  # a compute node, a GPU, and how many of it the node has
Supply = dict[OfferedGpu, Counter[str]]  # how many of each GPU there are, by compute node


def supply_of(gpus: Iterable[Counted]) -> Supply:
    supply: Supply = defaultdict(Counter)
    for node, gpu, count in gpus:
        supply[gpu][node] += count
    return dict(supply)


def most_on_one_node(supply: Supply, gpus: Iterable[OfferedGpu]) -> int:
    return max(sum((supply[gpu] for gpu in gpus), Counter[str]()).values(), default=0)


def offered_gpu(
    now: CurrentState,
    offer: Offer,
    *,
    reports_pci: bool,
    layout: CardLayout | None = None,
    traits: Iterable[str] = (),
    pool: str | None = None,
) -> tuple[OfferedGpu, int] | None:
    """An offer as servers see it, and how many servers it holds. None for a device that is no GPU.

    With a `layout`, the card is taken as that will leave it. `traits` are those that the run adds to its provider.
    """
    address = now.facts.pf_of(offer.address)
    card, saved = now.facts.card(address), now.facts.saved(address)
    if card is None or (offer.spec and offer.spec.is_neutrons):
        return None
    if offer.attachment is AttachmentType.MDEV:
        kind = _vgpu_type(now, card, offer.mdev_type)
        provider = now.provider(AttachmentType.MDEV, offer.address)
        # A provider whose class changes is made anew, without the traits that were set by hand.
        lasting = provider.traits if provider and offer.resource_class in provider.inventories else ()
        gpu = OfferedGpu(
            attachment=AttachmentType.MDEV,
            resource_class=offer.resource_class,
            kind=short_name(kind) if kind else None,
            traits=frozenset((*lasting, *traits)),
            pool=pool,
        )
        return gpu, kind.capacity if kind and offer.address == card.address else 1
    function = now.facts.functions_by_address.get(offer.address) or _function_while_off(card, offer)
    vgpus = layout.vendor_vgpus if layout else (*card.vendor_vgpus, *(saved.vendor_vgpus if saved else ()))
    type_id = next((vgpu.type for vgpu in vgpus if vgpu.address == offer.address), None)
    gpu = OfferedGpu(
        attachment=AttachmentType.PCI,
        resource_class=offer.resource_class if reports_pci else None,
        kind=_pci_kind(function, _vgpu_type(now, card, type_id), has_type=type_id is not None),
        traits=frozenset(pci_traits(offer.spec.tags.get("traits") if offer.spec else None)),
        pool=pool,
        pci_tags=(function.pci_id, device_type(function), offer.flag("live_migratable")),
        function=function,
        offer=offer,
    )
    return gpu, 1


def gpus_in_placement(providers: Iterable[Provider], roots: Mapping[str, Provider]) -> Supply:
    """The mdevs of hosts that were not read. Placement shows their class and traits, but not their type."""
    gpus = []
    for provider in providers:
        device, root = provider_device(provider), roots.get(provider.root_uuid)
        if root and device and device[0] is AttachmentType.MDEV and not provider.fenced:
            for resource_class, inventory in provider.inventories.items():
                traits = frozenset(provider.traits)
                gpu = OfferedGpu(
                    attachment=AttachmentType.MDEV, resource_class=resource_class, kind=None, traits=traits
                )
                gpus.append((root.name, gpu, inventory.total))
    return supply_of(gpus)


def _vgpu_type(now: CurrentState, card: Card, type_id: str | None) -> VgpuType | None:
    return next((kind for kind in types_of(now.facts, card) if kind.id == type_id), None)


def _pci_kind(function: Function, vgpu_type: VgpuType | None, has_type: bool) -> str | None:
    if has_type:
        return short_name(vgpu_type) if vgpu_type else None
    return f"a VF of {function.pci_id}" if function.physfn else f"a whole {function.pci_id}"


def _function_while_off(card: Card, offer: Offer) -> Function:
    """A VF that a reboot took, as its device_spec describes it."""
    vendor_id = offer.spec and offer.spec.vendor_id
    product_id = offer.spec and offer.spec.product_id
    return Function(
        offer.address, vendor_id or card.vendor_id, product_id or card.product_id, card.pci_class, physfn=card.address
    )
