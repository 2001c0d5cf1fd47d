"""OpenStack-Ansible's own inventory, playbooks and roles, on the variables that the collection writes."""

import json
import re
from pathlib import Path

import pytest
from deployers.checkouts.openstack_ansible import OpenStackAnsible
from deployers.judge import nova_reads
from unit.deployers.orders import GPU, NIC, QAT, TITAN, Inputs, line, running, unordered

from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import MdevSection, NovaChange, Service
from ansible_collections.gpufleet.compute.plugins.plugin_utils._deployers.openstack_ansible.deployer import command

PROJECT = Path(__file__).parents[3]
CONTROL = NovaChange(aliases=(TITAN,), pci_in_placement=True, filters=("PciPassthroughFilter",), placement_limits=True)
NOVA_SERVICES = [running({}, service) for service in (Service.API, Service.SCHEDULER, Service.CONDUCTOR)]


@pytest.fixture
def osa(checkout, tmp_path):
    return OpenStackAnsible(checkout, tmp_path, computes=("gpu1", "gpu2"), containers=True)


def container(osa, group):
    (name,) = json.loads((osa.inputs / "openstack_inventory.json").read_text())[group]["hosts"]
    return name


def test_each_service_gets_its_settings_and_keeps_the_operators(osa):
    nova, placement = container(osa, "nova_scheduler"), container(osa, "placement_api")
    own = {"nova_device_spec": [NIC], "nova_pci_alias": [json.dumps(QAT)]}
    osa.write("group_vars/nova_all.yml", own | {"nova_nova_conf_overrides": {"DEFAULT": {"host": "n{{ 6 * 7 }}"}}})
    inputs = Inputs(osa.inputs, "openstack_ansible")
    t4 = MdevSection("nvidia-233", ("0000:3b:00.0", "0000:af:00.0"), "CUSTOM_T4")
    offer = NovaChange(device_specs=(GPU,), aliases=(TITAN,), mdev_types=(t4,), report_in_placement=True)
    inputs.ask(offer, running({"nova.conf": "[pci]\n" + line("device_spec", NIC)}))
    assert inputs.ask(CONTROL, *NOVA_SERVICES, name=nova) == ["group_vars/nova_scheduler.yml"]
    assert inputs.ask(CONTROL, running({}, Service.PLACEMENT), name=placement) == ["group_vars/placement_api.yml"]

    osa.configure("all")

    gpu1, gpu2, control = (nova_reads(osa.rendered(name)) for name in ("gpu1", "gpu2", nova))
    assert unordered(*gpu1.device_specs) == unordered(NIC, GPU)
    assert gpu1.mdev_types == {t4.type: list(t4.device_addresses)}
    assert (gpu1.conf["mdev_nvidia-233"].mdev_class, gpu1.conf.pci.report_in_placement) == ("CUSTOM_T4", True)
    assert (gpu2.device_specs, set(gpu2.aliases), gpu2.mdev_types) == ([NIC], {"qat"}, {})
    assert set(gpu1.aliases) == set(control.aliases) == {"qat", "titan"}
    assert control.conf.filter_scheduler.pci_in_placement
    assert {"PciPassthroughFilter", "NUMATopologyFilter"} < set(control.conf.filter_scheduler.enabled_filters)
    assert gpu1.conf.host == control.conf.host == "n42"
    limits = running({"placement.conf": osa.rendered(placement, "placement.conf")}, Service.PLACEMENT)
    assert len(limits.settings.placement_limits) == 3


@pytest.mark.parametrize("major", [29, 33], ids=["old names", "new names"])
def test_the_printed_commands_reach_the_host_or_container_and_no_other(osa, major):
    inputs = Inputs(osa.inputs, "openstack_ansible")
    for name, services in (
        ("gpu1", [running({})]),
        (container(osa, "nova_scheduler"), NOVA_SERVICES),
        (container(osa, "placement_api"), [running({}, Service.PLACEMENT)]),
    ):
        listing = osa.run(command(inputs.order(CONTROL, *services, name=name, major=major)) + " --list-hosts").stdout

        installing = "".join(play for play in listing.split("play #") if re.match(r"[^\n]*: Install ", play))
        assert re.findall(r"(?m)^ {6}(\S+)$", installing) == [name]


def test_the_manuals_groups_give_the_collection_the_deployers_containers(osa):
    (groups,) = re.findall(r"(?s)```ini\n(.*?)```", (PROJECT / "docs/deployers/openstack-ansible.md").read_text())
    (osa.inputs / "inventory.ini").write_text(groups)
    collection = (PROJECT, "/etc/ansible/ansible_collections/gpufleet/compute")

    listing = osa.run("openstack-ansible gpufleet.compute.provision --list-hosts", readable=[collection]).stdout

    containers = {container(osa, "nova_scheduler"), container(osa, "placement_api")}
    assert set(re.findall(r"(?m)^ {6}(\S+)$", listing)) == {"gpu1", "gpu2", *containers}
