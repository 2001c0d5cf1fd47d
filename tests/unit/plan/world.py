"""A fleet of values that the planner's steps are applied to. Molecule does the same with real Nova."""

import json
import uuid
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import partial

from unit.plan.target import WorldTarget

from ansible_collections.gpufleet.compute.plugins.module_utils._cards.guard import takes_away
from ansible_collections.gpufleet.compute.plugins.module_utils._cards.reconcile import layout_after, work_for_layout
from ansible_collections.gpufleet.compute.plugins.module_utils._model import cloud
from ansible_collections.gpufleet.compute.plugins.module_utils._model.hardware import (
    Domain,
    HostFacts,
    Iommu,
    Libvirt,
    LibvirtState,
)
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import (
    NovaHost,
    Service,
    ServiceConfig,
    Settings,
)
from ansible_collections.gpufleet.compute.plugins.module_utils._model.release import parse_release
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.merge import merged
from ansible_collections.gpufleet.compute.plugins.plugin_utils._fleet.fleet import Fleet
from ansible_collections.gpufleet.compute.plugins.plugin_utils._fleet.snapshot import HostRecord, Snapshot
from ansible_collections.gpufleet.compute.plugins.plugin_utils._fleet.survey import Survey
from ansible_collections.gpufleet.compute.plugins.plugin_utils._nova.names import AttachmentType, provider_name
from ansible_collections.gpufleet.compute.plugins.plugin_utils._nova.offers import offers_of
from ansible_collections.gpufleet.compute.plugins.plugin_utils._plan.fleet.leftovers import leftovers_of
from ansible_collections.gpufleet.compute.plugins.plugin_utils._plan.fleet.plan import Request, plan_fleet
from ansible_collections.gpufleet.compute.plugins.plugin_utils._plan.sequence import sequence
from ansible_collections.gpufleet.compute.plugins.plugin_utils._provision.deployer_dir import completed
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.host import SetUpKernel
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.runner import steps_in_order
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.stages import Stage


def kinds(steps):
    """The names of the steps' classes, in order."""
    return [type(step).__name__ for step in steps]


def the(kind, steps):
    """The one step of that class, or None."""
    found = [step for step in steps if isinstance(step, kind)]
    assert len(found) <= 1
    return found[0] if found else None


def pending(steps):
    return "\n".join(each.text for each in steps.pending)


def left_to_do(planned):
    """Routine steps come in every run, and a host's kernel waits for a reboot."""
    steps = (step for own in planned.hosts.values() for step in own)
    return kinds(step for step in steps if not (step.is_routine or isinstance(step, SetUpKernel)))


def uuid_of(name):
    return str(uuid.uuid5(uuid.NAMESPACE_URL, name))


def lines(*entries):
    return tuple(map(json.dumps, entries))


def flavor(name, gpus=1, **more):
    return {"name": name, "gpus": gpus, "vcpus": 2, "ram": 4096, "disk": 10, **more}


@dataclass
class Host:
    gpus: list
    settings: Settings = field(default_factory=Settings)
    version: str = "34.0.0"
    others: list = field(default_factory=list)  # functions that are no GPUs
    companions: list = field(default_factory=list)  # as unit.plan.companions has them
    tools: tuple = ("modprobe", "nvidia-smi", "sriov-manage")
    changes: dict = field(default_factory=dict)  # to the fields of its HostFacts
    name: str = ""
    saved: object = None
    quarantine: tuple = ()
    variables: dict = field(default_factory=dict)  # more fields of its Survey
    domains: list = field(default_factory=list)
    providers: dict = field(default_factory=dict)  # by name
    modules: dict = field(default_factory=dict)  # the GPUs' module ids, where those are not in the order of the bus
    libvirt_version: str | None = None
    paused: bool = False
    disabled_reason: str | None = None  # other than that of a restart
    steps: list = field(default_factory=list)  # all that it has taken

    @property
    def facts(self):
        facts = HostFacts(
            self.name,
            Iommu(True, True),
            Libvirt(LibvirtState.ANSWERED, None, self.name, tuple(self.domains), self.libvirt_version),
            tuple(gpu.card("nvidia-smi" in self.tools) for gpu in self.gpus),
            (*(function for each in (*self.gpus, *self.companions) for function in each.functions()), *self.others),
            vgpu_driver="570.1",
            tools=self.tools,
            saved_layout=self.saved,
            quarantine=self.quarantine,
            companions=tuple(each.card() for each in self.companions),
        )
        return replace(facts, **self.changes)

    @property
    def offers(self):
        return offers_of(self.settings, self.facts, parse_release(self.version))

    @property
    def nova(self):
        return NovaHost(self.version, "packages", services=(config(Service.COMPUTE, self.settings),))

    @property
    def pools(self):
        return {card.address[-7:-5]: ",".join(card.pools) for card in self.saved.cards}

    def configure(self, change):
        self.settings = merged(self.settings, change, parse_release(self.version).major)
        self.report()

    def report(self):
        """Like Nova, it deletes the PCI providers that it no longer has, and leaves those of mdevs behind."""
        facts, root, found = self.facts, uuid_of(self.name), defaultdict(list)
        for offer in self.offers:
            card = facts.card_of(offer.address)
            if card and offer.attachment is AttachmentType.MDEV:
                capacity = next(kind.capacity for kind in card.vgpu_types if kind.id == offer.mdev_type)
                found[provider_name(self.name, offer.attachment, offer.address)] += [offer] * (
                    1 if card.vfs else capacity
                )
            elif card and self.settings.report_in_placement:
                found[provider_name(self.name, offer.attachment, card.address)].append(offer)
        kept = {name: each for name, each in self.providers.items() if name in found or "_pci_" in name}
        for name, (offer, *more) in found.items():
            provider = kept.get(name, cloud.Provider(uuid_of(name), name, root, root))
            tagged = offer.spec and (cloud.NOVA_PCI_TRAIT, *offer.spec.tags.get("traits", "").replace(",", " ").split())
            old = provider.inventories.get(offer.resource_class, cloud.Inventory(0))
            inventories = {offer.resource_class: replace(old, total=1 + len(more))}
            kept[name] = replace(provider, inventories=inventories, traits=tagged or provider.traits)
        self.providers = kept

    def boot(self, name, *devices, running=True):
        pci, mdevs = ([each for each in devices if (":" in each) is wanted] for wanted in (True, False))
        self.domains.append(Domain("instance-1", uuid_of(name), running, name, tuple(pci), tuple(mdevs)))

    def lay_out(self, layouts):
        facts, offers = self.facts, {(offer.address, offer.mdev_type) for offer in self.offers}
        facts = facts.with_companions([layout.address for layout in layouts if layout.companion])
        for gpu in (*self.gpus, *self.companions):
            offered = {vgpu.device for vgpu in gpu.vgpus if (vgpu.parent, vgpu.type) in offers}
            offered |= {address for address, mdev_type in offers if not mdev_type}
            for step in work_for_layout(facts, layouts).steps.get(gpu.address, ()):
                assert not offered.intersection(takes_away(facts, facts.card(gpu.address), step)), step
                gpu.take(step)
                self.steps.append(str(step))
        self.saved = layout_after(self.saved, layouts)


def config(service, settings):
    return ServiceConfig(service, ("/etc/nova/nova.conf",), settings, running=True)


class World:
    def __init__(self, control=None, has_cloud=True, **hosts):
        self.hosts, self.control, self.has_cloud, self.flavors = hosts, control or Settings(), has_cloud, {}
        self.servers, self.migrations, self.silent_hosts = [], [], ()
        self.aggregates, self.limits, self.projects = (), (), ()
        self.scheduling = None  # the options of the control services that only limit where servers go
        self.other_nodes = []  # the hypervisors without GPUs, which are in no inventory
        for name, host in hosts.items():
            host.name = name
            host.report()

    def __getattr__(self, name):
        if name not in vars(self).get("hosts", ()):
            raise AttributeError(name)
        return self.hosts[name]

    @property
    def control_nova(self):
        version = min((host.version for host in self.hosts.values()), key=lambda each: parse_release(each).numbers)
        services = (replace(config(each, self.control), scheduling=self.scheduling) for each in list(Service)[1:])
        return NovaHost(version, "packages", services=tuple(services))

    @property
    def cloud(self):
        inventories = {
            "VCPU": cloud.Inventory(256),
            "MEMORY_MB": cloud.Inventory(1 << 21),
            "DISK_GB": cloud.Inventory(4000),
        }
        roots = [
            cloud.Provider(
                uuid_of(name), name, uuid_of(name), None, inventories, ("COMPUTE_ADDRESS_SPACE_PASSTHROUGH",)
            )
            for name in (*self.hosts, *(node.hostname for node in self.other_nodes))
        ]
        return cloud.CloudFacts(
            providers=(*roots, *(each for host in self.hosts.values() for each in host.providers.values())),
            hypervisors=tuple(
                cloud.Hypervisor(
                    uuid_of(name),
                    name,
                    name,
                    enabled=not (host.paused or host.disabled_reason),
                    paused=host.paused,
                    disabled_reason=host.disabled_reason,
                )
                for name, host in self.hosts.items()
                if name not in self.silent_hosts
            )
            + tuple(self.other_nodes),
            servers=tuple(self.servers),
            migrations=tuple(self.migrations),
            silent_hosts=self.silent_hosts,
            flavors=tuple(self.flavors.values()),
            standard_traits=("HW_GPU_API_VULKAN",),
            aggregates=self.aggregates,
            limits=self.limits,
            projects=self.projects,
        )

    def request(self, pools, limit=None, deployer=None, deployer_dir=None, **options):
        limit = limit or [*self.hosts, "ctl1"]
        surveys = [
            *(
                Survey(name, True, pools, host.facts, host.nova, **host.variables)
                for name, host in self.hosts.items()
                if name in limit
            ),
            Survey("ctl1", "ctl1" in limit, nova=self.control_nova),
        ]
        surveys = [replace(survey, deployer=deployer) for survey in surveys]
        if deployer_dir:
            surveys = completed(
                [replace(each, deployer_dir=str(deployer_dir)) for each in surveys], list(self.hosts), {}
            )
        return Request(surveys, list(self.hosts), ["ctl1"], self.cloud if self.has_cloud else None, **options)

    def snapshot(self, pools):
        computes = (
            HostRecord(name, True, facts=host.facts, nova=host.nova, pools=pools) for name, host in self.hosts.items()
        )
        controller = HostRecord("ctl1", is_controller=True, nova=self.control_nova)
        return Snapshot(hosts=(*computes, controller), cloud=self.cloud if self.has_cloud else None)

    def plan(self, pools, **options):
        return plan_fleet(self.request(pools, **options))

    def sequence(self, pools, **options):
        return sequence(self.plan(pools, **options))

    def leaving(self, pools, name, **options):
        """The steps that decommission one host."""
        return sequence(plan_fleet(self.request_to_leave(pools, name, **options)))

    def request_to_leave(self, pools, name, *, retires=False, **options):
        snapshot = self.snapshot(pools)
        hosts = (replace(each, in_run=each.name == name or each.is_controller) for each in snapshot.hosts)
        leftovers = leftovers_of(Fleet(replace(snapshot, hosts=tuple(hosts))), retires_services=retires)
        request = self.request(pools, leftovers=leftovers, **({"limit": [name, "ctl1"]} | options))
        surveys = [replace(survey, is_leaving=survey.name == name) for survey in request.surveys]
        return replace(request, surveys=surveys)

    def steps_of(self, name, pools, **options):
        return self.sequence(pools, **options).of_host(name)

    def take_round(self, name, steps):
        for step in steps.of(Stage.HARDWARE):
            step.run(WorldTarget(self, name))

    def provision(self, pools, **options):
        """One host at a time. Returns the last plan's warnings."""
        plan_again = partial(self.sequence, pools, **options)
        for name, step in steps_in_order(plan_again(), plan_again, [[name] for name in self.hosts]):
            step.run(WorldTarget(self, name))
        last = self.plan(pools, **options)
        assert not left_to_do(sequence(last)) or options.get("deployer")
        return "\n".join(last.warnings)

    def specs(self, name):
        return self.flavors[name].extra_specs

    def capacity(self):
        totals = defaultdict(int)
        for provider in self.cloud.providers:
            for name, inventory in provider.inventories.items() if provider.parent_uuid else ():
                totals[name.removeprefix("CUSTOM_GPU_")] += inventory.total
        return dict(totals)
