"""One cloud with a host under each of Juju, Puppet and Sunbeam, laid out as those tools do it. None of them runs.

The controller has Sunbeam's settings, and stays out of the inventory as Sunbeam's pods do.
"""

import json
import re
from importlib.metadata import version

import pytest
import yaml
from integration.deployments import wait_for_api

from gpulab import Site

CONF = "/etc/nova/nova.conf"
SNAP = "/snap/openstack-hypervisor/current"
SNAP_CONF = "/var/snap/openstack-hypervisor/common/etc/nova/nova.conf"
SNAP_UNIT = "snap.openstack-hypervisor.nova-compute"
SNAP_FILES = {
    f"/etc/systemd/system/{SNAP_UNIT}.service": (
        "[Service]\nEnvironment=OPENBLAS_NUM_THREADS=1 PYTHONWARNINGS=ignore\n"
        f"ExecStart=/bin/sh {SNAP}/bin/nova-compute-service\nTimeoutStopSec=3\n"
    ),
    f"{SNAP}/bin/nova-compute-service": (
        f"{SNAP}/usr/bin/nova-compute --config-file {SNAP_CONF} --config-dir {SNAP_CONF}.d\nexit $?\n"
    ),
    f"{SNAP}/usr/lib/python3/dist-packages/nova-{version('nova')}.egg-info/PKG-INFO": "",
}
CONTROL_PLANE = """[filter_scheduler]
pci_in_placement = True
enabled_filters = ComputeFilter, ImagePropertiesFilter, PciPassthroughFilter, NUMATopologyFilter
"""
T4 = {"model": "t4", "address": "0000:3b:00.0"}
HOSTS = {
    "ctl1": {"controller": True, "nova_conf": CONTROL_PLANE},
    "juju": {"cards": [T4], "files": {"/var/lib/juju/agents/unit-gpu-0/charm/metadata.yaml": "name: nova-compute\n"}},
    "puppet": {
        "cards": [T4],
        "packaging": "rdo",
        "files": {"/opt/puppetlabs/puppet/cache/state/resources.txt": "nova_config[DEFAULT/debug]\n"},
    },
    "sunbeam": {
        "cards": [{"model": "titan-x", "address": "0000:04:00.0"}],
        "nova_conf": "[pci]\nreport_in_placement = True",
        "files": SNAP_FILES,
    },
}
SIZE = {"vcpus": 1, "ram": 512, "disk": 1}
POOLS = [
    {"name": "t4", "profile": "T4-8Q", "flavors": [{"name": "vgpu", **SIZE}]},
    {"name": "titan", "profile": "passthrough", "cards": "TITAN X", "flavors": [{"name": "whole", **SIZE}]},
]


@pytest.fixture
def site(tmp_path):
    with Site.up({"hosts": HOSTS}, tmp_path / "site") as site:
        inventory = yaml.safe_load(site.folder.inventory.read_text())
        inventory["all"]["children"]["gpu_controllers"] = {"hosts": {}}
        site.folder.inventory.write_text(yaml.safe_dump(inventory))
        move_into_snap(site.host("sunbeam"))
        yield site


def move_into_snap(host):
    """The host keeps no program or file of Nova's, and no client that could reach libvirt."""
    host.run(f"""set -e
        systemctl stop nova-compute
        mkdir -p {SNAP}/usr/bin /snap/bin {SNAP_CONF}.d
        mv /usr/bin/nova-compute {SNAP}/usr/bin/
        mv /usr/bin/virsh /snap/bin/openstack-hypervisor.virsh
        cat {CONF} /etc/nova/nova-compute.conf >{SNAP_CONF}
        rm -f /etc/nova/*.conf /usr/bin/nova-manage /usr/lib/systemd/system/nova-compute.service
        rm -f /usr/lib/python3/dist-packages/libvirt.py
        systemctl daemon-reload
        systemctl start {SNAP_UNIT}""")
    host.wait_for_nova()


def append(host, path, text, unit):
    host.write(path, f"{host.read(path)}\n{text}")
    host.run(["systemctl", "restart", unit])


def test_hosts_of_the_three_tools_are_audited_provisioned_and_boot_guests(site):
    juju, puppet, sunbeam = map(site.host, ("juju", "puppet", "sunbeam"))
    own_files = {juju: CONF, puppet: CONF, sunbeam: SNAP_CONF}
    before = [host.read(path) for host, path in own_files.items()]

    def run(playbook):
        result = site.playbook(f"gpufleet.compute.{playbook}", variables={"gpu_pools": POOLS})
        assert result.rc == 0, result.output
        return " ".join(result.output.split())

    def rendered(name, *options):
        text = (site.folder.report / f"nova/{name}.conf").read_text()
        return "".join(re.findall(rf"(?m)^(?:\[.*|(?:{'|'.join(options)}) = .*)\n", text))

    output = run("provision")

    assert [host.read(path) for host, path in own_files.items()] == before
    for place in ("vgpu-device-mappings", "nova::compute::mdev::mdev_types", "core.config.pci.aliases"):
        assert place in output

    # Each tool gets only what it has an option for.
    append(juju, CONF, rendered("juju", "enabled_mdev_types", "device_addresses"), "nova-compute")
    append(puppet, CONF, rendered("puppet", r"\w+"), "openstack-nova-compute")
    sunbeam.write(f"{SNAP_CONF}.d/gpu.conf", rendered("sunbeam", "device_spec"))
    append(sunbeam, SNAP_CONF, rendered("sunbeam", "alias"), SNAP_UNIT)
    append(site.host("ctl1"), CONF, rendered("sunbeam", "alias"), "nova-api")
    for host in own_files:
        host.wait_for_nova()
    wait_for_api(site)
    output = run("provision")

    servers = [site.boot("vgpu", host="juju"), site.boot("vgpu", host="puppet"), site.boot("whole")]
    assert [each.status for each in servers] == ["ACTIVE"] * 3, output
    assert [[gpu.type or gpu.address for gpu in site.gpus(each)] for each in servers] == [
        ["nvidia-233"],
        ["nvidia-233"],
        ["0000:04:00.0"],
    ]
    assert site.cloud.compute.find_flavor("vgpu", get_extra_specs=True).extra_specs["resources:VGPU"] == "1"

    run("audit")

    audit, snapshot = (json.loads((site.folder.report / name).read_text()) for name in ("audit.json", "snapshot.json"))
    assert audit["findings"] == []
    assert [each for each in audit["skipped"] if re.search("(?i)nova|libvirt|controller", each["reason"])] == []
    hosts = {host["name"]: host for host in snapshot["hosts"] if host["name"] != "ctl1"}
    assert {name: (host["nova"]["deployer"], host["nova"]["version"]) for name, host in hosts.items()} == {
        name: (name, version("nova")) for name in ("juju", "puppet", "sunbeam")
    }
    assert len(hosts["sunbeam"]["facts"]["libvirt"]["domains"]) == 1
