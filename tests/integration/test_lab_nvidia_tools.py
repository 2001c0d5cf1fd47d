"""The failures of the imitated sriov-manage and nvidia-smi, seen from inside a host."""

import pytest

PF = "0000:41:00.0"
ENABLE = f"/usr/lib/nvidia/sriov-manage -e {PF}"


@pytest.fixture
def host(make_site):
    card = {"model": "a100", "address": PF, "mechanism": "vendor-vfio", "mig": ["3g.20gb"]}
    return make_site(gpu1={"cards": [card]}).host("gpu1")


def test_sriov_manage_destroys_instances_so_they_must_follow_it(host):
    creatable = "/sys/bus/pci/devices/0000:41:00.4/nvidia/creatable_vgpu_types"
    host.run(ENABLE)

    assert host.read(creatable) == "ID    : vGPU Name\n"
    host.run(f"nvidia-smi mig -i {PF} -cgi 14")
    assert host.read(creatable) == "ID    : vGPU Name\n475   : GRID A100-2-10C\n"


def test_a_stranded_pf_fails_every_retry_until_it_is_bound(host):
    host.strand_pf(PF)

    assert [host.run(ENABLE, check=False).returncode for _ in range(2)] == [1, 1]
    assert host.driver(PF) is None
    host.run(f"echo {PF} >/sys/bus/pci/drivers_probe && {ENABLE}")
    assert host.read(f"/sys/bus/pci/devices/{PF}/sriov_numvfs") == "16\n"


def test_a_client_keeps_the_unbind_lock(host):
    host.hold_unbind_lock(PF)
    result = host.run(ENABLE, check=False)

    assert (result.returncode, result.stderr) == (1, f"Cannot obtain unbindLock for {PF}\n")
    assert host.driver(PF) == "nvidia"


def test_nvidia_smi_hangs_until_the_fault_is_cleared(host):
    host.hang_nvidia_smi()

    assert host.run("timeout 1 nvidia-smi -L", check=False).returncode == 124
    host.clear_faults()
    assert host.run("nvidia-smi -L").stdout.startswith("GPU 0")
