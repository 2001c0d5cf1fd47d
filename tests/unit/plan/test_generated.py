"""Whatever is declared on whatever fleet is refused with a reason, or satisfies both Nova's parsers and the audit.

The parsers are those of the newest Nova, which still reads every older name. `make test-releases` runs the others.
"""

import re
import warnings
from collections import Counter
from dataclasses import replace
from unittest import mock

import nova.conf
import pytest
from nova import objects
from nova.pci import request, whitelist
from unit.plan.generator import Generator

from ansible_collections.gpufleet.compute.plugins.module_utils._model.boot import BootUnit
from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.persistence import Persistence
from ansible_collections.gpufleet.compute.plugins.plugin_utils._audit.engine import judge
from ansible_collections.gpufleet.compute.plugins.plugin_utils._fleet.fleet import Fleet
from ansible_collections.gpufleet.compute.plugins.plugin_utils._fleet.snapshot import HostRecord, Snapshot
from ansible_collections.gpufleet.compute.plugins.plugin_utils._nova.names import AttachmentType
from ansible_collections.gpufleet.compute.plugins.plugin_utils._nova.offers import COMPANION
from ansible_collections.gpufleet.compute.plugins.plugin_utils._plan.report import report_files

with warnings.catch_warnings(action="ignore"):  # of Nova's own deprecations
    from nova.api.validation.extra_specs import validators
    from nova.virt.libvirt.driver import LibvirtDriver

objects.register_all()

SEEDS = range(30)
MECHANISMS = ("passthrough", "sriov", "pf-mdev", "sriov-mdev", "vendor-vfio", "mig", "shared card")


@pytest.fixture
def load(tmp_path):
    """Start Nova's configuration over, from the text of one file."""

    def load(text):
        (tmp_path / "nova.conf").write_text(text)
        nova.conf.CONF.reset()
        nova.conf.CONF([], default_config_files=[str(tmp_path / "nova.conf")], default_config_dirs=[])
        request.get_alias_from_config.cache_clear()

    yield load
    load("")
    nova.conf.CONF.reset()


def pci_devices_that_nova_takes(facts):
    pfs = {function.address for function in facts.functions if function.total_vfs}
    with mock.patch("nova.pci.utils.is_physical_function", lambda *fields: "{}:{}:{}.{}".format(*fields) in pfs):
        allowed = whitelist.Whitelist(nova.conf.CONF.pci.device_spec)
    devices = (vars(function) | {"parent_addr": function.physfn} for function in facts.functions)
    return {device["address"] for device in devices if allowed.device_assignable(device)}


def mdev_types_that_nova_takes():
    driver = LibvirtDriver.__new__(LibvirtDriver)  # Its constructor wants a hypervisor.
    vars(driver).update(pgpu_type_mapping={}, mdev_class_mapping={}, mdev_classes=set(), pgpu_type_default=None)
    driver._get_supported_vgpu_types()
    assert driver.pgpu_type_default is None  # It would spread to every other parent.
    return {address: kind for address, kind in driver.pgpu_type_mapping.items() if kind != COMPANION.type}


def check_with_nova(plan, flavors, load):
    files = report_files(plan)
    for host in plan.scope.hosts:
        load(files[f"nova/{host.survey.name}.conf"])
        offers = [offer for share in host.shares for offer in share.offers]
        foreign = {offer.address for offer in host.lines.staying(AttachmentType.PCI)}
        assert pci_devices_that_nova_takes(host.now.facts) - foreign == {o.address for o in offers if not o.mdev_type}
        assert mdev_types_that_nova_takes() == {offer.address: offer.mdev_type for offer in offers if offer.mdev_type}
        assert {share.pool.alias for share in host.shares if share.pci_id} <= set(request.get_alias_from_config())
    load(files["nova/ctl1.conf"])
    for name, flavor in flavors.items():
        for key, value in flavor.extra_specs.items():
            validators.validate(key, value)
        aliased = request.get_pci_requests_from_flavor({"extra_specs": flavor.extra_specs}).requests
        mdevs = [int(value) for key, value in flavor.extra_specs.items() if key.startswith("resources")]
        assert sum(each.count for each in aliased) + sum(mdevs) == int(name.rpartition(".")[2])


def check_with_audit(world, pools, notes):
    at_boot = {"boot_unit": BootUnit(enabled=True), "persistence": Persistence()}
    computes = [
        HostRecord(name, True, facts=replace(host.facts, **at_boot), nova=host.nova, pools=pools)
        for name, host in world.hosts.items()
    ]
    controller = HostRecord("ctl1", is_controller=True, nova=world.control_nova)
    verdict = judge(Fleet(Snapshot(hosts=(*computes, controller), cloud=world.cloud)))
    assert {each.check for each in verdict.skipped} <= {"nova-known-bug"}
    # No setting cures a bug of Nova's, or a flavor that the plan has called larger than any host.
    too_large = {("flavor-unschedulable", name) for name in re.findall(r"Flavor (\S+) asks for", notes)}
    found = [each for each in verdict.findings if each.id != "nova-known-bug"]
    assert [each for each in found if (each.id, each.subject) not in too_large] == []


def mechanisms_in(plan):
    for card in (card for host in plan.scope.hosts for card in host.cards if card.shares):
        share = card.shares[0]
        yield share.card.mechanism.value if share.kind else share.pool.profile
        yield from ["mig"] * bool(card.layout.mig_instances) + ["shared card"] * (len(card.shares) > 1)


def outcomes(seed, load):
    """One fleet gets a declaration, and then another in its place."""
    generator, former = Generator(seed), []
    world = generator.world()
    for _ in range(2):
        pools = generator.pools(world, former)
        try:
            notes = world.provision(pools)
        except GpuError as error:
            reason = str(error)
        else:
            reason = None
        if reason:
            assert re.match(r"(gpu\d: |.*[Pp]ools? ).{30}", reason), "It names neither a host nor a pool."
            yield "refused"
            continue
        # A flavor that a pool no longer lists is left for the operator to delete.
        listed = {flavor["name"] for pool in pools for flavor in pool["flavors"]}
        world.flavors = {name: flavor for name, flavor in world.flavors.items() if name in listed}
        plan, former = world.plan(pools), pools
        check_with_nova(plan, world.flavors, load)
        check_with_audit(world, pools, notes)
        yield from ("accepted", *mechanisms_in(plan))


def test_a_declaration_is_refused_with_a_reason_or_passes_nova_and_the_audit(load):
    seen = Counter()
    for seed in SEEDS:
        print("Seed", seed)  # The last line of a failure's output says which fleet to look at.
        seen.update(outcomes(seed, load))

    assert seen["accepted"] > seen["refused"] > 0
    assert all(seen[mechanism] for mechanism in MECHANISMS), seen
