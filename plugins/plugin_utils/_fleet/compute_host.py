"""A compute host, with its hardware, Nova's offers, its providers and its guests joined."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from dataclasses import replace
from functools import cached_property

from ...module_utils._model.address import is_address, parse_address
from ...module_utils._model.cloud import Provider, Server
from ...module_utils._model.errors import GpuError
from ...module_utils._model.hardware import Card, Domain, Function, HostFacts, LibvirtState, VgpuType
from ...module_utils._model.layout import CardLayout, Mdev
from ...module_utils._model.nova import NovaHost, Service, ServiceConfig, Settings
from ...module_utils._model.whereabouts import quarantined_cards
from .._config.pools import Pool, parse_pools
from .._nova import features
from .._nova.aliases import Alias, alias_matches, alias_pci_id, alias_selects
from .._nova.fatal import mdev_address_faults, spec_line_fault
from .._nova.names import VGPU, AttachmentType, provider_device
from .._nova.offers import COMPANION, Offer, offers_of, within_limits
from .capacity.cards import Supply, supplies_of
from .gpu_request import GpuRequest
from .guest import Guest, HeldGpu
from .host import Host
from .unknown import Unknown

RUNNING = ("ACTIVE", "PAUSED", "RESCUE")


class ComputeHost(Host):
    @property
    def facts(self) -> HostFacts:
        if self.record.facts is None:
            raise self._unread()
        return self.record.facts

    @cached_property
    def functions(self) -> dict[str, Function]:
        return self.facts.functions_by_address

    @cached_property
    def mdevs(self) -> dict[str, Mdev]:
        return {mdev.uuid: mdev for card in self.facts.cards for mdev in card.mdevs}

    @property
    def saved_cards(self) -> tuple[CardLayout, ...]:
        return self.facts.saved_layout.cards if self.facts.saved_layout else ()

    @cached_property
    def pools(self) -> tuple[Pool, ...]:
        """Empty where gpu_pools is refused, which layout-drift reports."""
        with contextlib.suppress(GpuError):
            return tuple(parse_pools(self.record.pools or []))
        return ()

    def card_at(self, address: str) -> Card | None:
        """The card that is this function or has it as a VF. A VF that is gone is known by its bus."""
        card = self._cards.get(self.facts.pf_of(address))
        return card if card and (address in self.functions or card.total_vfs) else None

    def vgpu_type(self, card: Card, type_id: str | None) -> VgpuType | None:
        return next((kind for kind in card.vgpu_types if kind.id == type_id), None)

    @cached_property
    def _cards(self) -> dict[str, Card]:
        return {card.address: card for card in self.facts.cards}

    # Nova's settings

    @cached_property
    def service(self) -> ServiceConfig:
        if config := self.config(Service.COMPUTE):
            return config
        raise Unknown("nova-compute was not found. Name its files in gpu_nova_config_files.")

    @property
    def has_settings(self) -> bool:
        with contextlib.suppress(Unknown):
            return bool(self.service)
        return False

    @property
    def is_seen(self) -> bool:
        """Whether its hardware and its settings are both known."""
        return self.record.facts is not None and self.has_settings

    @property
    def settings(self) -> Settings:
        return self.service.settings

    @cached_property
    def nova_without_max_instances(self) -> NovaHost:
        """That option fills one card before the next, and so ties each card's offers to those of the others."""
        sections = tuple(replace(section, max_instances=None) for section in self.settings.mdev_types)
        compute = replace(self.service, settings=replace(self.settings, mdev_types=sections))
        return replace(self.nova, services=(compute,))

    def require_valid_settings(self) -> None:
        """A line that Nova refuses offers nothing, which does not mean that its devices were given up."""
        settings, release = self.settings, self.release
        if (
            self.service.rejected
            or any(spec_line_fault(line, settings, release) for line in settings.device_specs)
            or any(mdev_address_faults(settings.mdev_types, release))
        ):
            raise Unknown("A nova-compute refuses its settings, so its offers are not known. See config-invalid.")

    @cached_property
    def all_offers(self) -> list[Offer]:
        """With devices that are no GPUs."""
        offers = offers_of(self.settings, self.facts, self.release)
        return [offer for offer in offers if offer.mdev_type != COMPANION.type]

    @cached_property
    def supplies(self) -> list[Supply]:
        return supplies_of(self)

    @cached_property
    def reported_offers(self) -> list[Offer]:
        """Those of `offers` that exist and that max_instances leaves."""
        present = sorted((each for each in self.offers.values() if each.address in self.functions), key=_address)
        reported = [address for _, address in self.providers] if self.is_in_placement else []
        return within_limits(present, self.settings.mdev_types, self.facts, reported)

    @cached_property
    def offers(self) -> dict[tuple[AttachmentType, str], Offer]:
        """Of GPUs, and of functions that are gone and may have been GPUs."""
        return {
            (offer.attachment, offer.address): offer
            for offer in reversed(self.all_offers)
            if not (offer.spec and offer.spec.is_neutrons) and self._may_be_gpu(offer.address)
        }

    def _may_be_gpu(self, address: str) -> bool:
        if self.card_at(address):
            return True
        return address not in self.functions and not self.is_companion(address)

    def is_companion(self, address: str) -> bool:
        """Whether a pool holds the function, or its PF, as a NIC or an NVSwitch."""
        return bool(self._companions) and self.facts.pf_of(address) in self._companions

    @cached_property
    def _companions(self) -> set[str]:
        return {card.address for card in self.saved_cards if card.companion}

    @property
    def with_companions(self) -> ComputeHost:
        """The host in `Fleet.with_companions`."""
        return self.fleet.with_companions.computes_by_name[self.name]

    def users_of_card(self, card: Card) -> list[str]:
        """Those that have the card, one of its functions or one of its mdevs."""
        return self.facts.users_of(*card.addresses, *(mdev.uuid for mdev in card.mdevs))

    def is_dead_or_quarantined(self, card: Card) -> bool:
        return card.dead or card.address in quarantined_cards(self.facts)

    def offers_on(self, card: Card, attachment: AttachmentType | None = None) -> list[Offer]:
        return [offer for offer in self._offers_by_card.get(card.address, ()) if attachment in (None, offer.attachment)]

    def is_divided_and_whole(self, card: Card) -> bool:
        """Whether Nova offers the whole card, although it has made mdevs on it."""
        is_whole = (AttachmentType.PCI, card.address) in self.offers
        return is_whole and bool(card.mdevs and self.offers_on(card, AttachmentType.MDEV))

    @property
    def offered_cards(self) -> list[Card]:
        return [card for card in self.facts.cards if card.address in self._offers_by_card]

    @cached_property
    def _offers_by_card(self) -> dict[str, list[Offer]]:
        found = defaultdict(list)
        for offer in sorted(self.offers.values(), key=_address):
            if card := self.card_at(offer.address):
                found[card.address].append(offer)
        return found

    def satisfies(self, want: GpuRequest, offer: Offer) -> bool:
        """Whether this is what the flavor's author meant, enforced by Nova or not."""
        if offer.attachment is not want.attachment:
            return False
        if offer.attachment is AttachmentType.MDEV:
            traits = self._traits_for(want, offer) if want.required or want.forbidden else set()
            return offer.resource_class == want.name and want.required <= traits and not want.forbidden & traits
        function, placed = self.functions.get(offer.address), self.fleet.pci_in_placement
        return function is not None and any(
            alias_matches(alias, function, offer)
            and (alias_selects(alias, offer, placed) or self.fleet.is_of_former_pool(alias))
            for alias in want.aliases
        )

    def offers_serving(self, want: GpuRequest) -> list[Offer]:
        """What Nova would take for it. Unlike `satisfies`, an alias's class counts only where Nova enforces it."""
        offers = [offer for offer in self.offers.values() if offer.attachment is want.attachment]
        if want.attachment is AttachmentType.MDEV:
            is_known = self.is_in_placement or not (want.required or want.forbidden)
            return [offer for offer in offers if is_known and self.satisfies(want, offer)]
        if self.fleet.pci_in_placement and not self.settings.report_in_placement:
            return []
        return [offer for offer in offers if any(self._would_take(alias, offer) for alias in want.aliases)]

    def _would_take(self, alias: Alias, offer: Offer) -> bool:
        if self.fleet.pci_in_placement and not alias_selects(alias, offer, True):
            return False
        # A function that is gone, such as a VF after a reboot, has its own finding and may well come back.
        if function := self.functions.get(offer.address):
            return alias_matches(alias, function, offer)
        spec_ids = f"{offer.spec.vendor_id}:{offer.spec.product_id}" if offer.spec and offer.spec.product_id else None
        return spec_ids is None or alias_pci_id(alias) in (None, spec_ids)

    def vgpu_of(self, offer: Offer) -> tuple[Card, VgpuType] | None:
        if not (card := self.card_at(offer.address)):
            return None
        type_id = offer.mdev_type or next(
            (each.type for each in card.vendor_vgpus if each.address == offer.address), None
        )
        return (card, kind) if (kind := self.vgpu_type(card, type_id)) else None

    # Placement

    @cached_property
    def root(self) -> Provider:
        names = [name for name in (self.facts.libvirt.hostname, self.facts.hostname) if name]
        if root := self.cloud.root_of(self.record.nova.compute_id if self.record.nova else None, names):
            return root
        raise Unknown("Placement has no compute node of the host's name. Check that gpu_cloud is its cloud.")

    @cached_property
    def is_in_placement(self) -> bool:
        with contextlib.suppress(Unknown):
            return bool(self.root)
        return False

    @cached_property
    def providers(self) -> dict[tuple[AttachmentType, str], Provider]:
        """Nova's providers for GPUs, and for functions that are gone."""
        devices = ((provider_device(child), child) for child in self.cloud.children[self.root.uuid])
        return {device: child for device, child in devices if device and self._may_be_gpu(device[1])}

    @cached_property
    def allocations(self) -> dict[str, dict[tuple[AttachmentType, str], int]]:
        """What each consumer holds of `providers`. Fences are left out."""
        held: dict[str, dict[tuple[AttachmentType, str], int]] = defaultdict(dict)
        for key, provider in self.providers.items():
            for consumer in provider.consumers:
                held[consumer][key] = sum(provider.allocations[consumer].values())
        return dict(held)

    def foreign_providers(self, card: Card) -> list[Provider]:
        """Those with which another service, such as Cyborg, offers the card."""
        children = (each for each in self.cloud.children[self.root.uuid] if each.inventories)
        named = ((each, each.name.rpartition("_")[2]) for each in children if not provider_device(each))
        return [each for each, suffix in named if is_address(suffix) and self.card_at(parse_address(suffix)) is card]

    def provider_key(self, attachment: AttachmentType, address: str) -> tuple[AttachmentType, str]:
        """As PCI devices, VFs are pooled under their PF."""
        card = self.card_at(address) if attachment is AttachmentType.PCI else None
        return attachment, card.address if card else address

    def _traits_for(self, want: GpuRequest, offer: Offer) -> set[str]:
        """The provider's own, and for the unnumbered group those of the root too."""
        provider = self.providers.get(self.provider_key(offer.attachment, offer.address))
        return {*(() if want.is_numbered else self.root.traits), *(provider.traits if provider else ())}

    def has_own_providers(self, attachment: AttachmentType) -> bool:
        if attachment is AttachmentType.PCI:
            return self.settings.report_in_placement
        return features.MDEV_CHILD_PROVIDERS.is_in(self.release)

    @cached_property
    def mdev_classes(self) -> set[str]:
        return {VGPU, *(section.mdev_class for section in self.settings.mdev_types if section.mdev_class)}

    # Domains

    @property
    def domains(self) -> tuple[Domain, ...]:
        libvirt = self.facts.libvirt
        if libvirt.state is not LibvirtState.ANSWERED:
            raise Unknown(f"libvirt could not be asked. {libvirt.error or 'It is not installed.'}")
        return libvirt.domains

    @cached_property
    def holders(self) -> dict[str, list[Domain]]:
        """By address or mdev UUID."""
        found = defaultdict(list)
        for domain in self.domains:
            for device in (*domain.pci_devices, *domain.mdevs):
                found[device].append(domain)
        return dict(found)

    @cached_property
    def guests(self) -> list[Guest]:
        return [guest for guest in self._residents if _is_at_rest(guest)]

    @property
    def unjudged_guests(self) -> list[Guest]:
        """Those with GPUs that are neither at rest nor in flux."""
        return [guest for guest in self._residents if not _is_at_rest(guest) and (guest.wants or guest.gpus)]

    @cached_property
    def _residents(self) -> list[Guest]:
        servers, node = self.cloud.servers, self.root.name
        return [
            Guest(self, server, domain)
            for domain in self.domains
            if (server := servers.get(domain.uuid))
            and server.hypervisor_hostname in (node, None)
            and server.status != "SHELVED_OFFLOADED"
            and not self.cloud.is_in_flux(server.id)
        ]

    @cached_property
    def stray_domains(self) -> list[Domain]:
        """Those that are no server of this host, as after a local delete or an evacuation, or one made by hand."""
        own = {guest.domain.uuid for guest in self._residents}
        return [each for each in self.domains if each.uuid not in own and not self.cloud.is_in_flux(each.uuid)]

    @cached_property
    def servers_without_domain(self) -> dict[str, Server]:
        """By id, those that Nova has built here. It undefines a domain whenever a start fails."""
        defined, node = {domain.uuid for domain in self.domains}, self.root.name
        return {
            server.id: server
            for server in self.cloud.servers_by_node.get(node, ())
            if server.id not in defined and not self.cloud.is_in_flux(server.id) and self._is_built(server)
        }

    def _is_built(self, server: Server) -> bool:
        """A build that fails leaves a server in error too, and takes its allocation away."""
        if server.status == "ERROR":
            return server.id in self.allocations
        return server.status in (*RUNNING, "SHUTOFF", "SOFT_DELETED")

    def name_of(self, domain: Domain) -> str:
        """Nova's metadata keeps the name from before a rename, so the cloud's is preferred."""
        known = self.cloud.knows("servers") and self.cloud.knows("migrations") and self.cloud.servers.get(domain.uuid)
        return known.name if known else domain.server_name or domain.name

    def gpus_in(self, domain: Domain) -> list[HeldGpu]:
        functions = (self._held_function(address) for address in domain.pci_devices)
        return [*filter(None, functions), *map(self._held_mdev, domain.mdevs)]

    def _held_function(self, address: str) -> HeldGpu | None:
        card, offer = self.card_at(address), self.offers.get((AttachmentType.PCI, address))
        if not card:
            return HeldGpu(address, AttachmentType.PCI, address, offer=offer) if offer else None
        type_id = next((vgpu.type for vgpu in card.vendor_vgpus if vgpu.address == address), None)
        return HeldGpu(address, AttachmentType.PCI, address, card, self.vgpu_type(card, type_id), offer)

    def _held_mdev(self, uuid: str) -> HeldGpu:
        if not (mdev := self.mdevs.get(uuid)) or not (card := self.card_at(mdev.parent)):
            return HeldGpu(uuid, AttachmentType.MDEV)
        offer = self.offers.get((AttachmentType.MDEV, mdev.parent))
        return HeldGpu(uuid, AttachmentType.MDEV, mdev.parent, card, self.vgpu_type(card, mdev.type), offer)


def _is_at_rest(guest: Guest) -> bool:
    """Nova detaches the devices of a server that it suspends."""
    return guest.server.status in (*RUNNING, "SHUTOFF", "ERROR")


def _address(offer: Offer) -> str:
    return offer.address
