"""A whole snapshot, joined. Whatever a rule asks for and the snapshot lacks raises Unknown."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from ...module_utils._model.cloud import Flavor, Provider
from ...module_utils._model.hardware import Card, VgpuType
from ...module_utils._model.nova import PACKAGES, Service, ServiceConfig
from .._config.pools import CLASS_PREFIX, default_class
from .._deployers.tools import ToolLimits
from .._nova.aliases import Alias, alias_class, alias_matches, alias_pci_id, alias_selects, aliases_by_name
from .._nova.extra_specs import alias_counts, request_groups
from .._nova.names import VGPU, AttachmentType, provider_device
from .cloud import Cloud
from .compute_host import ComputeHost
from .gpu_request import GpuRequest
from .host import Host
from .servers import Servers, known_servers
from .snapshot import Snapshot
from .unknown import Unknown

SERVED_ELSEWHERE = "Only hosts that this run did not read have the class that it asks for."

_GPU_VENDORS = ("10de", "1002")


class Fleet:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.cloud = Cloud(snapshot.cloud, snapshot.in_flux)
        # In an order of their own, so that a report does not depend on how the inventory was sliced.
        records = sorted(snapshot.hosts, key=lambda record: (not record.is_compute, record.name))
        self.hosts = [(ComputeHost if record.is_compute else Host)(record, self) for record in records]
        self.computes = [host for host in self.hosts if isinstance(host, ComputeHost)]
        self.controllers = [host for host in self.hosts if host.record.is_controller]
        self._wants: dict[tuple[tuple[str, str], ...], list[GpuRequest]] = {}
        self._serving: dict[tuple[GpuRequest, bool], list[ComputeHost]] = {}
        self._types: dict[tuple[GpuRequest, bool], list[tuple[Card, VgpuType]]] = {}

    @cached_property
    def computes_by_name(self) -> dict[str, ComputeHost]:
        return {host.name: host for host in self.computes}

    @cached_property
    def with_companions(self) -> Fleet:
        """The fleet in which the pools' NICs and NVSwitches count as cards, as they do for the scheduler."""
        records = tuple(
            replace(record, facts=record.facts.with_companions()) if record.facts else record
            for record in self.snapshot.hosts
        )
        is_same = all(new.facts is old.facts for new, old in zip(records, self.snapshot.hosts, strict=True))
        return self if is_same else Fleet(replace(self.snapshot, hosts=records))

    @cached_property
    def seen_computes(self) -> list[ComputeHost]:
        return [host for host in self.computes if host.is_seen]

    @cached_property
    def hosts_under_a_deployer(self) -> list[Host]:
        return [host for host in self.hosts if host.record.nova and host.deployer != PACKAGES]

    @cached_property
    def servers_for_plans(self) -> Servers:
        return known_servers(self.snapshot.cloud, (host.survey for host in self.hosts if host.record.nova))

    def require_all_computes(self) -> None:
        if unseen := len(self.computes) - len(self.seen_computes):
            raise Unknown(f"It needs every compute host, and this run did not read {unseen} of them.")

    def require_all_offers(self) -> None:
        """Before concluding that no host offers something."""
        self.require_all_computes()
        for host in self.computes:
            host.require_valid_settings()

    @cached_property
    def providers_elsewhere(self) -> list[Provider]:
        """What Placement has below nodes that are no host that was read."""
        if not self.cloud.knows("providers"):
            return []
        seen = {host.root.uuid for host in self.seen_computes if host.is_in_placement}
        return [provider for root, tree in self.cloud.children.items() if root not in seen for provider in tree]

    @cached_property
    def classes_elsewhere(self) -> set[str]:
        return {name for provider in self.providers_elsewhere for name in provider.inventories}

    @cached_property
    def gpu_flavors(self) -> list[Flavor]:
        return [flavor for flavor in self.cloud.flavors if self.wants(flavor)]

    @cached_property
    def flavors_by_alias(self) -> dict[str, list[str]]:
        """The names of the flavors that ask for each alias of GPUs."""
        found: dict[str, list[str]] = {}
        for flavor in self.gpu_flavors:
            for want in self.wants(flavor):
                if want.attachment is AttachmentType.PCI:
                    found.setdefault(want.name, []).append(flavor.name)
        return found

    @cached_property
    def gpu_aliases(self) -> dict[str, tuple[Alias, ...]]:
        return {name: aliases for name, aliases in self.aliases.items() if name not in self._other_aliases}

    def configs(self, service: Service) -> list[tuple[Host, ServiceConfig]]:
        """The service on each controller that could be read."""
        found = [
            (host, config)
            for host in self.controllers
            if host.record.nova
            for config in host.configs
            if config.service is service
        ]
        if not (found := found or self._configs_in_pods(service)):
            raise Unknown(f"The settings of no controller's {service.value} service could be read.")
        return found

    def _configs_in_pods(self, service: Service) -> list[tuple[Host, ServiceConfig]]:
        """Sunbeam's API and scheduler, as a hypervisor shows them."""
        for host in self.hosts_under_a_deployer if service in (Service.API, Service.SCHEDULER) else ():
            compute = host.nova.config(Service.COMPUTE)
            if host.tool and host.tool.runs_control_plane and compute and compute.settings.report_in_placement:
                return [(host, host.tool.control_config(service, compute, host.release.major))]
        return []

    @cached_property
    def tool_limits(self) -> ToolLimits:
        return ToolLimits(self.hosts_under_a_deployer)

    @cached_property
    def pci_in_placement(self) -> bool:
        """False where that is not known."""
        with contextlib.suppress(Unknown):
            return all(config.settings.pci_in_placement for _, config in self.configs(Service.API))
        return False

    @cached_property
    def aliases(self) -> dict[str, tuple[Alias, ...]]:
        """By name. The API's definition is the one that boots a server, so a compute's counts only without one."""
        found: dict[str, tuple[Alias, ...]] = {}
        for service in (Service.API, Service.COMPUTE):
            configs = (host.nova.config(service) for host in self.hosts if host.record.nova)
            for lines in dict.fromkeys(config.settings.aliases for config in configs if config):
                found = aliases_by_name(lines) | found
        return found

    def wants(self, flavor: Flavor) -> list[GpuRequest]:
        key = tuple(sorted(flavor.extra_specs.items()))
        if key not in self._wants:
            self._wants[key] = list(self._parse_wants(flavor.extra_specs))
        return self._wants[key]

    def _parse_wants(self, extra_specs: dict[str, str]) -> Iterator[GpuRequest]:
        for name, count in alias_counts(extra_specs):
            if name not in self._other_aliases:
                yield GpuRequest(AttachmentType.PCI, name, 1 if count is None else count, self.aliases.get(name, ()))
        for suffix, group in request_groups(extra_specs).items():
            required, forbidden = frozenset(group.required), frozenset(group.forbidden)
            for name, count in group.resources.items():
                if name in self.mdev_classes:
                    yield GpuRequest(
                        AttachmentType.MDEV, name, count, (), required, forbidden, is_numbered=bool(suffix)
                    )

    def hosts_serving(self, want: GpuRequest) -> list[ComputeHost]:
        """Those to which Nova could send a server that asks for this, if they were empty and their cards worked."""
        key = want, want.is_numbered
        if key not in self._serving:
            least = want.count if want.attachment is AttachmentType.PCI else 1
            self._serving[key] = [host for host in self.seen_computes if len(host.offers_serving(want)) >= least]
        return self._serving[key]

    def vgpu_types_serving(self, want: GpuRequest) -> list[tuple[Card, VgpuType]]:
        """Each type that it could get, with one card that has the type."""
        key = want, want.is_numbered
        if key not in self._types:
            found = (host.vgpu_of(offer) for host in self.hosts_serving(want) for offer in host.offers_serving(want))
            self._types[key] = list({kind.name: (card, kind) for card, kind in filter(None, found)}.values())
        return self._types[key]

    @cached_property
    def pci_classes(self) -> set[str]:
        """Of the GPUs that hosts offer as PCI devices."""
        offers = (offer for host in self.seen_computes for offer in host.offers.values())
        return {offer.resource_class for offer in offers if offer.attachment is AttachmentType.PCI}

    @cached_property
    def kept_classes(self) -> set[str]:
        """Those that pools took over from the servers that were there before them."""
        return {name for host in self.seen_computes for card in host.saved_cards for name in card.kept_classes.values()}

    def is_class_of_a_pool(self, name: str) -> bool:
        return name.startswith(CLASS_PREFIX) or name in self.kept_classes or name in self._named_classes

    @cached_property
    def _named_classes(self) -> set[str]:
        return {pool.resource_class for host in self.seen_computes for pool in host.pools}

    def is_of_former_pool(self, alias: Alias) -> bool:
        """Whether it is left from a pool of whole cards. While PCI in Placement is off, its ids still find them."""
        if self.pci_in_placement or not alias_pci_id(alias) or alias.get("device_type") == "type-VF":
            return False
        return self._has_saved_layouts and alias_class(alias) not in self.pci_classes

    @cached_property
    def _has_saved_layouts(self) -> bool:
        return any(host.saved_cards for host in self.seen_computes)

    @cached_property
    def mdev_classes(self) -> set[str]:
        classes = {VGPU, *(name for host in self.seen_computes for name in host.mdev_classes)}
        trees = self.cloud.children.values() if self.cloud.knows("providers") else ()
        for provider in (provider for tree in trees for provider in tree):
            if not classes.issuperset(provider.inventories) and AttachmentType.MDEV in (
                provider_device(provider) or ()
            ):
                classes.update(provider.inventories)
        return classes

    @cached_property
    def _other_aliases(self) -> set[str]:
        """Those for NICs, disks, a card's audio function and the like."""
        return {name for name, aliases in self.aliases.items() if not any(map(self._is_for_gpus, aliases))}

    def _is_for_gpus(self, alias: Alias) -> bool:
        found_other = alias_class(alias) in self._companion_classes
        for host in self.seen_computes:
            for offer in host.all_offers:
                function = host.functions.get(offer.address)
                if function and alias_matches(alias, function, offer) and alias_selects(alias, offer, False):
                    if host.card_at(offer.address):
                        return True
                    found_other = True
        vendor = str(alias.get("vendor_id", _GPU_VENDORS[0])).lower()
        return not found_other and vendor in self._gpu_vendors

    @cached_property
    def _companion_classes(self) -> set[str]:
        saved = (card for host in self.seen_computes for card in host.saved_cards if card.companion)
        return {card.kept_classes.get(name, default_class(name)) for card in saved for name in card.pools}

    @cached_property
    def _gpu_vendors(self) -> set[str]:
        return {*_GPU_VENDORS, *(card.vendor_id for host in self.seen_computes for card in host.facts.gpus)}
