"""Kolla-Ansible's own roles on the collection's inputs, without a cloud."""

import pytest
from deployers.judge import nova_reads
from deployers.kolla_ansible import CONTROL_PROGRAMS, KollaAnsible
from unit.deployers.orders import BY_IDS, GPU, NIC, QAT, TITAN, Inputs, line, running, unordered

from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import MdevSection, NovaChange, Service

T4 = MdevSection("nvidia-233", ("0000:3b:00.0",), "CUSTOM_T4")
OFFER = NovaChange(device_specs=(GPU,), remove_device_specs=(BY_IDS,), aliases=(TITAN,), mdev_types=(T4,))
CONTROL = NovaChange(aliases=(TITAN,), pci_in_placement=True, filters=("PciPassthroughFilter",), placement_limits=True)
SHARED = (
    f"[pci]\n{line('alias', QAT)}{line('device_spec', BY_IDS)}"
    f"{{% if inventory_hostname in groups['compute'] %}}\n{line('device_spec', NIC)}{{% endif %}}\n"
)
SRIOV = {"physical_network": "physnet2", "devname": "ens1f0"}


def running_on(kolla, host):
    services = {f"nova-{service.value}": service for service in Service} | {"placement-api": Service.PLACEMENT}
    rendered = kolla.rendered(host)
    return [running({program: rendered[program]}, services[program]) for program in rendered if program in services]


@pytest.fixture(scope="module")
def kolla(tmp_path_factory):
    """With each setting that makes Kolla's own templates write a GPU option. gpu2 gets no pool."""
    kolla = KollaAnsible(tmp_path_factory.mktemp("kolla")).prepare(
        control=["ctl1"],
        compute=["gpu1", "gpu2"],
        enable_cells=True,
        enable_blazar=True,
        enable_neutron_sriov=True,
        neutron_sriov_physnet_mappings={SRIOV["physical_network"]: SRIOV["devname"]},
    )
    inputs = Inputs(kolla.config, "kolla")
    inputs["nova.conf"] = SHARED
    kolla.render_all()
    inputs.ask(OFFER, *running_on(kolla, "gpu1"))
    inputs.ask(CONTROL, *running_on(kolla, "ctl1"), name="ctl1")
    kolla.genconfig()
    return kolla


def test_a_compute_gets_its_pools_and_keeps_the_operators_and_the_templates_devices(kolla):
    read = nova_reads(kolla.rendered("gpu1")["nova-compute"])
    assert unordered(*read.device_specs) == unordered(GPU, NIC, SRIOV)
    assert set(read.aliases) == {"qat", "titan"}
    assert read.mdev_types == {"nvidia-233": ["0000:3b:00.0"]}
    assert read.conf["mdev_nvidia-233"].mdev_class == "CUSTOM_T4"


def test_another_compute_keeps_what_it_had(kolla):
    read = nova_reads(kolla.rendered("gpu2")["nova-compute"])
    assert unordered(*read.device_specs) == unordered(BY_IDS, NIC, SRIOV)
    assert (set(read.aliases), read.mdev_types) == ({"qat"}, {})


def test_every_control_service_gets_its_settings(kolla):
    rendered = kolla.rendered("ctl1")
    assert set(rendered) == set(CONTROL_PROGRAMS)
    assert "allocation_candidates_generation_strategy = breadth-first" in rendered.pop("placement-api")
    read = {program: nova_reads(text) for program, text in rendered.items()}
    assert [program for program, each in read.items() if not each.conf.filter_scheduler.pci_in_placement] == []
    assert set(read["nova-api"].aliases) == {"qat", "titan"}
    default = nova_reads().conf.filter_scheduler.enabled_filters
    filters = read["nova-scheduler"].conf.filter_scheduler.enabled_filters
    assert filters == [*default, "BlazarFilter", "PciPassthroughFilter"]


def test_the_inputs_stay_as_they_are_once_they_are_applied(kolla):
    inputs = Inputs(kolla.config, "kolla")
    assert inputs.ask(OFFER, *running_on(kolla, "gpu1")) == []
    assert inputs.ask(CONTROL, *running_on(kolla, "ctl1"), name="ctl1") == []


def test_the_short_playbook_of_the_other_tests_renders_the_same_files_as_genconfig(kolla):
    hosts = ("ctl1", "gpu1", "gpu2")
    complete = {host: kolla.rendered(host) for host in hosts}
    for host, rendered in complete.items():
        for program in rendered:
            kolla.file_of(host, program).unlink()
    kolla.render_all()
    assert {host: kolla.rendered(host) for host in hosts} == complete
