"""The other tests rely on a sandbox that confines, and on a judge that can refuse."""

import json

import pytest
from deployers.judge import nova_reads
from deployers.lab_nova import gpu_sections
from deployers.sandbox import Sandbox
from nova import exception

RENDERED = """[DEFAULT]
transport_url = rabbit://elsewhere
[libvirt]
connection_uri = qemu+tcp://elsewhere/system
hw_machine_type = x86_64=q35
[pci]
device_spec = [{"address": "0000:04:00.0"}]
alias = {"name": "titan", "vendor_id": "10de", "product_id": "17c2"}
[devices]
enabled_mdev_types = nvidia-233
[mdev_nvidia-233]
device_addresses = 0000:3b:00.0"""


def test_a_deployer_writes_only_its_folder_and_has_only_a_loopback(tmp_path):
    own, shown, hidden = (tmp_path / name for name in ("own", "shown", "hidden"))
    for folder in (own, shown, hidden):
        folder.mkdir()
    sandbox = Sandbox("kolla-ansible", own, readable=[shown])
    sandbox.run("touch", own / "file", shown / "file", hidden / "file", check=False)
    assert list(tmp_path.glob("*/file")) == [own / "file"]
    assert [link["ifname"] for link in json.loads(sandbox.run("ip", "-json", "link", "show", "up").stdout)] == ["lo"]
    assert "CapEff:\t0000000000000000" in sandbox.run("cat", "/proc/self/status").stdout


def test_the_gpu_sections_hold_all_that_nova_needs_for_gpus_and_no_address():
    assert "elsewhere" not in gpu_sections(RENDERED)
    read = nova_reads(gpu_sections(RENDERED))
    assert read.device_specs == [{"address": "0000:04:00.0"}]
    assert read.aliases == {"titan": [{"vendor_id": "10de", "product_id": "17c2"}]}
    assert read.mdev_types == {"nvidia-233": ["0000:3b:00.0"]}
    assert read.conf.libvirt.hw_machine_type == ["x86_64=q35"]


@pytest.mark.parametrize(
    ("addition", "error"),
    [
        ("[pci]\ndevice_spec = {", exception.PciConfigInvalidSpec),
        ('[pci]\nalias = {"name": "a", "vendor": "10de"}', exception.PciInvalidAlias),
        ("[mdev_nvidia-233]\ndevice_addresses = 0000:3b:00.0,0000:3b:00.0", exception.InvalidLibvirtMdevConfig),
    ],
)
def test_the_judge_refuses_what_nova_refuses(addition, error):
    with pytest.raises(error):
        nova_reads(RENDERED, addition)
