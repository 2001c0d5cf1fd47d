"""A copy of the fleet that steps can be applied to, so that the result of a run is known before it starts."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Sequence
from dataclasses import replace

from ...module_utils._model.cloud import NOVA_PCI_TRAIT, ClassLimit, CloudFacts, Flavor, Inventory, Provider, find_root
from ...module_utils._model.fabric import Fabric
from ...module_utils._model.flavor_ids import marked_flavor_id
from ...module_utils._model.hardware import HostFacts
from ...module_utils._model.isolation import IsolationChange, after_writes, writes_for
from ...module_utils._model.layout import CardLayout, Mdev
from ...module_utils._model.nova import ServiceConfig
from ...module_utils._model.quarantine import Quarantined, with_records
from ...module_utils._nova_conf.merge import apply_change
from .._config.host_options import Driver
from .._deployers.calling import CallOptions
from .._deployers.change import DeployerChange
from .._fleet.snapshot import Snapshot
from .._nova.names import provider_device
from .._plan.fleet.request import Request
from .._steps.target import ComputeService, FlavorEntry, MaintenanceTarget, NovaEdit, ProviderChange, ProviderState
from .predicted_cards import facts_after
from .predicted_fabric import after_release, after_split, with_module_ids


class PredictedFleet:
    def __init__(self, request: Request, boot_code: str) -> None:
        self._request, self.boot_code = request, boot_code
        cloud = request.cloud or CloudFacts()
        self.surveys = {survey.name: survey for survey in request.surveys}
        self.providers = {provider.name: provider for provider in cloud.providers}
        self.flavors = {flavor.name: flavor for flavor in cloud.flavors}
        self.aggregates, self.limits = cloud.aggregates, cloud.limits
        self._hypervisors = dict(cloud.hypervisors_by_root)

    def end_pause(self, service: ComputeService) -> None:
        root = self._request.cloud and find_root(self._request.cloud, service.compute_id, service.names)
        if root and (node := self._hypervisors.get(root.uuid)) and node.paused:
            self._hypervisors[root.uuid] = replace(node, paused=False, enabled=True)

    def request(self) -> Request:
        """The planner's input as it would be by now."""
        return replace(self._request, surveys=list(self.surveys.values()), cloud=self._cloud())

    def snapshot(self, before: Snapshot) -> Snapshot:
        hosts = (
            replace(record, facts=survey.facts, nova=survey.nova)
            if (survey := self.surveys.get(record.name))
            else record
            for record in before.hosts
        )
        return replace(before, hosts=tuple(hosts), cloud=self._cloud())

    def _cloud(self) -> CloudFacts | None:
        cloud = self._request.cloud
        return cloud and replace(
            cloud,
            providers=tuple(self.providers.values()),
            hypervisors=tuple(self._hypervisors.values()),
            flavors=tuple(self.flavors.values()),
            aggregates=self.aggregates,
            limits=self.limits,
        )


class PredictedTarget:
    """One host of a predicted fleet, where all goes well. A host that needs a reboot is not predicted."""

    check_mode = False

    def __init__(self, fleet: PredictedFleet, name: str | None) -> None:
        self._fleet, self._name = fleet, name or ""

    @property
    def _facts(self) -> HostFacts:
        facts = self._fleet.surveys[self._name].facts
        if facts is None:
            raise ValueError(f"{self._name} is no compute host.")
        return facts

    @_facts.setter
    def _facts(self, facts: HostFacts) -> None:
        self._fleet.surveys[self._name] = replace(self._fleet.surveys[self._name], facts=facts)

    def read_host(self) -> HostFacts:
        return self._facts

    def lay_out_cards(self, layouts: Sequence[CardLayout]) -> None:
        self._facts = facts_after(self._facts, layouts, self._fleet.surveys[self._name].release)

    def record_module_ids(self, gpus: Sequence[str]) -> None:
        self._change_fabric(lambda fabric: with_module_ids(fabric, gpus))

    def split_board(self, gpus: Sequence[str], size: int) -> None:
        self._change_fabric(lambda fabric: after_split(fabric, gpus, size))

    def release_board(self) -> None:
        self._change_fabric(after_release)

    def _change_fabric(self, change: Callable[[Fabric], Fabric]) -> None:
        self._facts = replace(self._facts, fabric=change(self._facts.fabric or Fabric()))

    def install_boot_unit(self, planned_cards: Sequence[CardLayout]) -> None:
        if unit := self._facts.boot_unit:
            installed = replace(unit, enabled=True, outdated=False, code=self._fleet.boot_code)
            self._facts = replace(self._facts, boot_unit=installed)

    def record_quarantine(self, records: Sequence[Quarantined]) -> None:
        self._facts = replace(self._facts, quarantine=with_records(self._facts.quarantine, records))

    def end_quarantine(self, addresses: Sequence[str]) -> None:
        staying = tuple(record for record in self._facts.quarantine if record.address not in addresses)
        self._facts = replace(self._facts, quarantine=staying)

    def configure_nova(self, edit: NovaEdit) -> bool:
        self._restart_with(edit, needs_unit=True)
        return True

    def _restart_with(self, edit: NovaEdit, *, needs_unit: bool) -> None:
        survey = self._fleet.surveys[self._name]

        def edited(config: ServiceConfig) -> ServiceConfig:
            settings = apply_change(config.settings, edit.change, config.service, survey.release.major)
            is_stale = needs_unit and config.without_unit and (config.stale or settings != config.settings)
            return replace(config, settings=settings, restart_pending=False, stale=is_stale)

        services = tuple(edited(each) if each.service in edit.services else each for each in survey.nova.services)
        self._fleet.surveys[self._name] = replace(survey, nova=replace(survey.nova, services=services))

    def call_deployer(self, changes: Sequence[DeployerChange], options: CallOptions) -> None:
        """A preview calls it for each host by itself."""
        for wanted in changes:
            services = tuple(running.service for running in wanted.services)
            self._restart_with(NovaEdit(change=wanted.change, services=services), needs_unit=False)

    def change_providers(self, changes: Sequence[ProviderChange], *, temporary: bool = False) -> None:
        providers = self._fleet.providers
        for change in changes:
            provider = providers.get(change.name)
            if change.state is ProviderState.ABSENT:
                providers.pop(change.name, None)
            elif change.state in (ProviderState.REPORTED, ProviderState.PRESENT):
                if found := provider or _new_provider(change):
                    providers[change.name] = _reported(found, change)
            elif provider:
                providers[change.name] = _fenced(provider, change.state is not ProviderState.UNFENCED)

    def set_flavors(self, entries: Sequence[FlavorEntry]) -> None:
        for entry in entries:
            old = self._fleet.flavors.pop(entry["name"], None)
            if entry.get("state") != "absent":
                self._fleet.flavors[entry["name"]] = _flavor(entry, old)

    def change_isolation(self, change: IsolationChange) -> None:
        aggregates = self._fleet.aggregates or ()
        self._fleet.aggregates = after_writes(aggregates, writes_for(aggregates, change))

    def set_limits(self, resource_class: str, limits: Sequence[ClassLimit]) -> None:
        others = (
            each for each in self._fleet.limits or () if each.resource_class != resource_class or not each.is_ours
        )
        self._fleet.limits = (*others, *limits)

    def enable_compute_service(self, service: ComputeService, *, counts_as_change: bool) -> None:
        self._fleet.end_pause(service)

    # What follows changes nothing that the planner or the audit would see.

    def restore_nova_compute(self) -> str | None:
        return None

    def reload_nova_compute(self) -> None:
        pass

    def write_deployer_inputs(self, change: DeployerChange) -> None:
        pass

    def disable_compute_service(self, service: ComputeService) -> None:
        pass

    def wait_for_heartbeat(self, service: ComputeService) -> None:
        pass

    def wait_for_cloud(self) -> None:
        pass

    def delete_classes_and_traits(self, classes: Sequence[str], traits: Sequence[str]) -> None:
        pass

    # Nothing is planned or judged after these.

    def remove_traces(self, *, keeps_kernel_settings: bool) -> None:
        pass

    def retire_service(self, service: ComputeService, root: str, unit: str | None) -> None:
        pass

    # What follows belongs to reboots and repairs, which are never predicted.

    @property
    def maintenance(self) -> MaintenanceTarget:
        raise NotImplementedError

    def set_up_kernel(self, *, iommu: bool | None, allow_unsafe_interrupts: bool | None) -> None:
        raise NotImplementedError

    def install_driver(self, driver: Driver) -> None:
        raise NotImplementedError

    def reboot(self) -> None:
        raise NotImplementedError

    def create_mdevs(self, mdevs: Sequence[Mdev]) -> None:
        raise NotImplementedError

    def remove_mdevs(self, mdevs: Sequence[Mdev]) -> None:
        raise NotImplementedError

    def release_allocations(self, consumers: Sequence[str], root: str) -> None:
        raise NotImplementedError


def _new_provider(change: ProviderChange) -> Provider | None:
    if change.parent is None:
        return None
    provider = Provider(str(uuid.uuid5(uuid.NAMESPACE_URL, change.name)), change.name, change.parent, change.parent)
    return provider if provider_device(provider) else replace(provider, traits=(NOVA_PCI_TRAIT,))


def _reported(provider: Provider, change: ProviderChange) -> Provider:
    if provider.fenced or change.state is ProviderState.PRESENT:
        provider = _fenced(provider, False)
    inventories = {
        name: replace(provider.inventories.get(name, Inventory(0)), total=total)
        for name, total in change.totals.items()
    }
    return replace(provider, inventories=inventories, traits=tuple(dict.fromkeys((*provider.traits, *change.traits))))


def _fenced(provider: Provider, is_fenced: bool) -> Provider:
    """A fence is a reservation on a PCI provider, and an allocation on any other."""
    inventories = {}
    for name, inventory in provider.inventories.items():
        used = sum(provider.allocations[consumer].get(name, 0) for consumer in provider.consumers)
        if NOVA_PCI_TRAIT in provider.traits:
            inventories[name] = replace(inventory, reserved=inventory.total if is_fenced else 0)
        else:
            inventories[name] = replace(inventory, used=inventory.total if is_fenced else used)
    return replace(provider, fenced=is_fenced, inventories=inventories)


def _flavor(entry: FlavorEntry, old: Flavor | None) -> Flavor:
    specs = old.extra_specs if old else {}
    kept = {key: value for key, value in specs.items() if key not in entry["remove_extra_specs"]}
    return Flavor(
        name=entry["name"],
        vcpus=entry["vcpus"],
        ram=entry["ram"],
        disk=entry["disk"],
        extra_specs=kept | entry["extra_specs"],
        is_public=not entry.get("projects"),
        id=old.id if old else marked_flavor_id(),
    )
