"""Finding Kolla's services on a host, wherever node_config_directory has put their settings."""

import json

import pytest

from ansible_collections.gpufleet.compute.plugins.module_utils import _kolla as kolla
from ansible_collections.gpufleet.compute.plugins.module_utils._host import domains, network
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import Service
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf import discovery
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.host import Host, Selection
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.state import State
from ansible_collections.gpufleet.compute.plugins.module_utils._system import Completed

FLAG = "[filter_scheduler]\npci_in_placement = true\n"


class KollaHost:
    """As a runner, it answers for the container engine."""

    def __init__(self, root):
        self.root, self.folders, self.stopped, self.is_down = root, {}, set(), False

    def add(self, name, parent, text="", file="nova.conf", has_unit=True):
        folder = self.folders[kolla.container_name(name)] = self.root / parent / name
        folder.mkdir(parents=True)
        (folder / file).write_text(text)
        if has_unit:
            (self.root / f"{kolla.unit_name(name)}.service").touch()
        return str(folder / file)

    def __call__(self, argv, timeout=60):
        if self.is_down:
            return Completed(1, "", "Cannot connect to the Docker daemon")
        if argv[1] == "exec":
            return Completed(0, next(self.folders[argv[4]].iterdir()).read_text(), "")
        template, name = argv[-2:]
        if name not in self.folders:
            return Completed(1, "", "No such container")
        mounts = [
            {"Source": "/etc/localtime", "Destination": "/etc/localtime"},
            {"Source": str(self.folders[name]), "Destination": "/var/lib/kolla/config_files/"},
        ]
        return Completed(0, json.dumps(mounts if "Mounts" in template else name not in self.stopped), "")

    def configs(self, service):
        return Host(self, Selection((service,), version="34.0.0")).describe(State()).services


@pytest.fixture
def host(tmp_path, monkeypatch):
    (tmp_path / "docker").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(kolla, "_DEFAULT_FOLDER", tmp_path / "default")
    monkeypatch.setattr(kolla, "_UNIT_FOLDER", tmp_path)
    monkeypatch.setattr(discovery, "find_tool", lambda name: None)
    monkeypatch.setattr(discovery, "nova_computes", list)
    monkeypatch.setattr(discovery, "control_pods", lambda service: {})
    return KollaHost(tmp_path)


@pytest.mark.parametrize("has_old_folder", [False, True])
def test_the_settings_are_read_from_the_folder_that_the_container_mounts(host, has_old_folder):
    if has_old_folder:
        host.add("nova-compute", "default")
    file = host.add("nova-compute", "moved", FLAG)
    (config,) = host.configs(Service.COMPUTE)
    assert (config.files, config.settings.pci_in_placement, config.stale) == ((file,), True, False)


def test_placement_is_found_there_too(host):
    file = host.add("placement-api", "moved", file="placement.conf")
    assert [config.files for config in host.configs(Service.PLACEMENT)] == [(file,)]


def test_the_default_folder_is_read_while_the_engine_is_down(host):
    file = host.add("nova-compute", "default")
    host.is_down = True
    assert [config.files for config in host.configs(Service.COMPUTE)] == [(file,)]


def test_a_unit_without_container_and_folder_is_no_service(host):
    host.add("nova-compute", "moved")
    host.folders.clear()
    assert host.configs(Service.COMPUTE) == ()


def test_libvirts_container_and_neutrons_settings_are_found_without_the_default_folder(host):
    host.add("nova-libvirt", "moved")
    file = host.add("neutron-sriov-agent", "moved", file="sriov_agent.ini")
    assert domains.libvirt_container(host).name == "nova_libvirt"
    assert list(map(str, network.Network(host)._neutron_settings)) == [file]


@pytest.mark.parametrize("has_unit", [False, True])
def test_the_super_conductor_is_read_beside_the_cells_conductor_while_it_runs(host, has_unit):
    cell = host.add("nova-conductor", "default", FLAG, has_unit=has_unit)
    top = host.add("nova-super-conductor", "default", has_unit=has_unit)
    flags = {config.files: config.settings.pci_in_placement for config in host.configs(Service.CONDUCTOR)}
    assert flags == {(cell,): True, (top,): False}
    host.stopped.add("nova_super_conductor")
    assert [config.files for config in host.configs(Service.CONDUCTOR)] == [(cell,)]
