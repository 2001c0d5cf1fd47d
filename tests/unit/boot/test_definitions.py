"""What a host keeps about its mdevs while they do not exist."""

import json

import pytest

from ansible_collections.gpufleet.compute.plugins.module_utils._host import definitions, domains, mdevs
from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.layout import Mdev
from ansible_collections.gpufleet.compute.plugins.module_utils._system import Completed, Container

MDEV = Mdev("6f1c7a52-0d0e-5b8e-9c43-7d0c1f5a2e90", "nvidia-471", "0000:41:00.4")


@pytest.fixture(autouse=True)
def mdevctl(tmp_path, monkeypatch):
    monkeypatch.setattr(definitions, "_MDEVCTL", tmp_path / "mdevctl.d")
    monkeypatch.setattr(definitions, "_RECORDS", tmp_path / "records")
    monkeypatch.setattr(mdevs, "read_mdevs", lambda: [MDEV])
    monkeypatch.setattr(domains, "libvirt_container", lambda run: Container("docker", "nova_libvirt", running=True))
    (tmp_path / "mdevctl.d" / MDEV.parent).mkdir(parents=True)
    return tmp_path / "mdevctl.d" / MDEV.parent / MDEV.uuid


def test_an_mdev_that_nobody_defined_is_remembered_until_it_is_pruned():
    definitions.record_mdevs()
    definitions.prune_records(keep={MDEV.uuid})
    assert definitions.read_definitions() == [(MDEV, False, ())]

    definitions.prune_records(keep=())
    assert definitions.read_definitions() == []


def test_mdevctls_definition_wins_and_a_broken_one_is_passed_over(mdevctl):
    definitions.record_mdevs()
    mdevctl.write_text(json.dumps({"mdev_type": MDEV.type, "start": "auto", "attrs": [{"nvidia/vgpu_params": "x=1"}]}))
    mdevctl.with_name("0a7d1c52-1111-4b8e-9c43-7d0c1f5a2e90").write_text("{")

    assert definitions.read_definitions() == [(MDEV, True, (("nvidia/vgpu_params", "x=1"),))]


def test_a_reclaimed_mdev_is_undefined_on_the_host_and_in_libvirts_container(mdevctl):
    definitions.record_mdevs()
    mdevctl.write_text(json.dumps({"mdev_type": MDEV.type}))
    commands = []

    with pytest.raises(GpuError, match="from the container nova_libvirt: read-only"):
        definitions.undefine(MDEV, lambda argv: Completed(1, "", "read-only"))
    assert mdevctl.exists()

    definitions.undefine(MDEV, lambda argv: commands.append(argv) or Completed(0, "", ""))
    assert commands == [["docker", "exec", "--user", "root", "nova_libvirt", "rm", "-f", "--", str(mdevctl)]]
    assert definitions.read_definitions() == []
