"""Hosts that Sunbeam, Juju or Puppet have set up, known by what those tools leave on them."""

import os
from dataclasses import replace

import pytest

from ansible_collections.gpufleet.compute.plugins.module_utils._host import domains
from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.hardware import LibvirtState
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import NovaChange, Service
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf import owners, snap
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.host import Selection
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.writer import Writer
from ansible_collections.gpufleet.compute.plugins.module_utils._system import Completed

PLACED = NovaChange(pci_in_placement=True)


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.fixture
def writer(systemd, tmp_path):
    return Writer(systemd, Selection(tuple(Service)), tmp_path / "state.json")


@pytest.fixture
def snap_files(tmp_path, monkeypatch):
    monkeypatch.setattr(snap, "_PROGRAM", str(tmp_path / "snap/usr/bin/nova-compute"))
    monkeypatch.setattr(snap, "_SETTINGS", str(tmp_path / "common"))
    write(tmp_path / "snap/usr/lib/python3/dist-packages/nova-31.0.0.egg-info/PKG-INFO")
    return (
        write(tmp_path / "common/nova.conf", "[pci]\nreport_in_placement = True\n"),
        write(tmp_path / "common/nova.conf.d/gpu.conf", "[devices]\nenabled_mdev_types = nvidia-1\n"),
    )


@pytest.mark.parametrize("running", [True, False])
def test_sunbeams_files_and_version_are_those_of_its_snap(writer, systemd, snap_files, tmp_path, running):
    systemd.add(snap.COMPUTE_UNIT, write(tmp_path / "wrapper"), program="nova-compute-service", running=running)
    systemd.add("snap.openstack-hypervisor.nova-api-metadata", snap_files[0], program="nova-api-metadata-service")

    found = writer.apply(NovaChange())["nova"]

    (config,) = found.services
    assert (found.deployer, found.version) == ("sunbeam", "31.0.0")
    assert (config.unit, config.running, config.files) == (snap.COMPUTE_UNIT, running, tuple(map(str, snap_files)))
    assert (config.settings.report_in_placement, config.settings.mdev_types[0].type) == (True, "nvidia-1")
    with pytest.raises(GpuError, match="sunbeam manages Nova's files"):
        writer.apply(PLACED)


def test_a_drop_in_of_the_snap_that_the_operator_names_is_edited(writer, systemd, snap_files):
    systemd.add(snap.COMPUTE_UNIT, snap_files[0], program="nova-compute-service")
    selection = Selection((Service.COMPUTE,), {Service.COMPUTE: tuple(map(str, snap_files))}, "31.0.0")

    result = replace(writer, selection=selection).apply(NovaChange(remove_mdev_types=("nvidia-1",)))

    assert (result["nova"].deployer, systemd.restarts) == (None, [snap.COMPUTE_UNIT])
    assert "nvidia-1" not in snap_files[1].read_text()


def test_the_snaps_libvirt_is_asked_through_its_own_virsh(tmp_path, monkeypatch):
    virsh = write(tmp_path / "openstack-hypervisor.virsh")
    monkeypatch.setattr(domains, "_SNAP_VIRSH", virsh)

    def run(argv, timeout=60):
        return Completed(0, "gpu1.maas\n", "") if argv[0] == os.fspath(virsh) else Completed(1, "", "no socket")

    libvirt = domains.read_libvirt(domains.DEFAULT_URI, run)

    assert (libvirt.state, libvirt.hostname) == (LibvirtState.ANSWERED, "gpu1.maas")
    assert domains.virsh_command(run) == [str(virsh)]


@pytest.mark.parametrize(
    ("metadata", "owner"),
    [
        ('"name": "placement"\n', "juju"),
        ("name: nova-compute\n", "juju"),
        ("name: nova-compute-exporter\n", None),
        ("name: ubuntu\nrequires:\n  name: placement\n", None),
    ],
)
def test_a_charm_of_nova_or_placement_owns_a_file_without_a_mark(tmp_path, monkeypatch, metadata, owner):
    monkeypatch.setattr(owners, "_JUJU_AGENTS", str(tmp_path))
    write(tmp_path / "unit-any-name-0/charm/metadata.yaml", metadata)

    assert owners.owner_of([str(write(tmp_path / "placement.conf", "[DEFAULT]\n"))]) == owner
