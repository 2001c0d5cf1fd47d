"""No plan stops a service of real Nova, and each service that needs new settings gets them."""

import contextlib
import json

import pytest
from integration.deployments import wait_for_api

from gpulab import Site

CONF = "/etc/nova/nova.conf"
UNITS = "/usr/lib/systemd/system"
TITAN = "0000:04:00.0"
POOL = {
    "name": "titan",
    "profile": "passthrough",
    "cards": "10de:17c2",
    "flavors": [{"name": "titan", "vcpus": 1, "ram": 512, "disk": 1}],
}
CARDS = [{"model": "titan-x", "address": TITAN}, {"model": "nic", "address": "0000:5e:00.0", "vfs": 2}]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    hosts = {
        "ctl1": {"controller": True, "packaging": "rdo"},
        "gpu1": {"cards": CARDS, "libvirt_version": "10.0.0", "qemu_version": "8.2.1"},
    }
    with Site.up({"hosts": hosts}, tmp_path_factory.mktemp("site")) as site:
        yield site


def provision(site, pool=POOL, **variables):
    return site.playbook("gpufleet.compute.provision", variables={"gpu_pools": [pool], **variables})


def refusal(site, pool=POOL, **variables):
    """The output of a run that must fail before its first change."""

    def state():
        return [(host.read(CONF), host.starts(), host.changes()) for host in site.hosts.values()]

    before = state()
    run = provision(site, pool, **variables)
    assert state() == before, run.output
    assert run.rc != 0, run.output
    assert "-secret" not in run.output
    return run.output


@contextlib.contextmanager
def appended(host, text):
    original = host.read(CONF)
    host.write(CONF, f"{original}\n{text}\n")
    try:
        yield
    finally:
        host.write(CONF, original)


def test_a_null_physical_network_does_not_keep_a_nic_out_of_placement(site):
    with appended(site.host("gpu1"), '[pci]\ndevice_spec = {"address": "0000:5e:00.0", "physical_network": null}'):
        output = refusal(site, gpu_nova_pci_in_placement=True)
        assert "gpu1: nova-compute would not start" in output
        assert "both 0000:5e:00.0 and its VFs" in output

        preview = site.playbook("gpufleet.compute.provision", "--check", "--diff", variables={"gpu_pools": [POOL]})
        assert preview.rc == 0, preview.output
        assert "+[pci] device_spec" in preview.output
        assert "+[pci] report_in_placement" not in preview.output


def test_live_migratable_needs_a_newer_qemu_even_where_it_is_false(site):
    output = refusal(site, POOL | {"live_migratable": False})
    assert "QEMU 8.2.2" in output
    assert "QEMU 8.2.1" in output


def test_an_alias_with_two_lines_keeps_pci_in_placement_off(site):
    aliases = [
        {"name": "qat", "vendor_id": "8086", "product_id": each, "device_type": "type-VF"} for each in ("0443", "37c9")
    ]
    with appended(site.host("ctl1"), "[pci]\n" + "".join(f"alias = {json.dumps(alias)}\n" for alias in aliases)):
        output = refusal(site, gpu_nova_pci_in_placement=True)
    assert "ctl1: nova-api would not start" in output
    assert "qat" in output


def test_a_plan_that_novas_environment_would_override_is_refused(site):
    host, drop_in = site.host("gpu1"), "/etc/systemd/system/nova-compute.service.d/site.conf"
    host.write(drop_in, "[Service]\nEnvironment=OS_PCI__DEVICE_SPEC= OS_PLACEMENT__PASSWORD=placement-secret\n")
    try:
        assert "OS_PCI__DEVICE_SPEC" in refusal(site)
    finally:
        host.run(["rm", drop_in])


def test_every_unit_of_the_control_plane_is_restarted_and_audited(site):
    host, api, cell = site.host("ctl1"), "openstack-nova-os-compute-api", "devstack@n-cond-cell1"
    host.write(f"{UNITS}/{api}.service", host.read(f"{UNITS}/openstack-nova-api.service"))
    host.write("/etc/nova/nova_cell1.conf", host.read(CONF))
    conductor = host.read(f"{UNITS}/openstack-nova-conductor.service")
    host.write(
        f"{UNITS}/{cell}.service",
        conductor.replace("/usr/bin/nova-conductor", "/usr/bin/nova-conductor --config-file /etc/nova/nova_cell1.conf"),
    )
    host.run(f"systemctl stop openstack-nova-api && systemctl start {api} {cell}")
    wait_for_api(site)
    before = host.starts()

    run = provision(site)

    assert run.rc == 0, run.output
    restarted = {unit for unit, count in host.starts().items() if count > before[unit]}
    assert restarted == {api, cell, "openstack-nova-conductor", "openstack-nova-scheduler"}
    assert "pci_in_placement = true" in host.read("/etc/nova/nova_cell1.conf")
    assert [gpu.address for gpu in site.gpus(site.boot("titan"))] == [TITAN]

    host.run("sed -i /pci_in_placement/d /etc/nova/nova_cell1.conf")
    site.playbook("gpufleet.compute.audit")
    findings = json.loads((site.folder.path / "report/audit.json").read_text())["findings"]
    assert {each["id"] for each in findings if cell in each["fix"]} == {"config-ignored", "config-pending"}


def test_a_running_service_is_not_restarted_into_an_error_that_was_there(site):
    host = site.host("ctl1")
    with appended(host, "[filter_scheduler]\nenabled_filters = ComputeFilter,RetryFilter"):
        before = host.read(CONF), host.starts()
        run = provision(site)
        assert (host.read(CONF), host.starts()) == before, run.output
    assert "nova-scheduler needs a restart, and would not start with its enabled_filters" in run.output
    assert "Remove RetryFilter from the list" in run.output
