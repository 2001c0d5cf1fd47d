import hashlib

import pytest

from ansible_collections.gpufleet.compute.plugins.module_utils._host.driver_package import Format, host_driver_in
from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.plugin_utils._config.host_options import Driver, parse_host_options
from ansible_collections.gpufleet.compute.plugins.plugin_utils._provision.driver_file import (
    absolute_path,
    check_driver_file,
)

DIGEST = hashlib.sha256(b"driver").hexdigest()
RUN = "NVIDIA-Linux-x86_64-550.90.05-vgpu-kvm.run"


@pytest.mark.parametrize(
    ("source", "version"),
    [
        ("/srv/570.1/NVIDIA-GRID-Linux-KVM-550.90.05-550.90.07-552.74.zip", "550.90.05"),
        ("~/NVIDIA-GRID-Ubuntu-KVM-535.161.05-535.161.08-538.46 (1).zip", "535.161.05"),
        (" nvidia-vgpu-ubuntu-470_470.68_amd64.deb\r\n", "470.68"),
        ("NVIDIA-vGPU-rhel-8.9-550.163.02.x86_64.rpm", "550.163.02"),
        ("NVIDIA-vGPU-rhel-8.10-550.163.02.x86_64.rpm", "550.163.02"),
        (f"https://192.168.100.200/nvidia/{RUN}?expires=123.45", "550.90.05"),
    ],
)
def test_the_version_is_read_from_nvidias_names(source, version):
    assert parse_host_options({"driver": source, "driver_checksum": DIGEST}).driver.version == version


@pytest.mark.parametrize("typed", [DIGEST, f"SHA256:{DIGEST.upper()}", f"sha256: {DIGEST}\n", f"{DIGEST}  {RUN}"])
def test_a_checksum_as_people_paste_it(typed):
    assert parse_host_options({"driver": RUN, "driver_checksum": typed}).driver.checksum == f"sha256:{DIGEST}"


@pytest.mark.parametrize(
    ("typed", "meant"), [("false", False), ("No ", False), (None, False), ("yes", True), (1, True)]
)
def test_a_switch_from_the_command_line_is_text(typed, meant):
    assert parse_host_options({"reboot": typed}).reboot is meant


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ({"reboot": "maybe"}, "gpu_host_reboot is 'maybe'"),
        ({"reboot": ["gpu1"]}, "gpu_host_reboot is"),
        ({"driver": f"https://user:secret@example.org/{RUN}"}, "needs gpu_host_driver_checksum"),
        ({"driver": f"s3://secret/{RUN}"}, "http, https or file URL"),
        ({"driver": RUN, "driver_checksum": DIGEST[:-1]}, "gpu_host_driver_checksum is"),
        ({"driver": RUN, "driver_checksum": f"sha512:{DIGEST}"}, "gpu_host_driver_checksum is"),
        ({"driver": "driver.zip"}, "shows no version. Set gpu_host_driver_version"),
        ({"driver": "driver.zip", "driver_version": "17.2"}, "such as 550.90.05"),
        ({"driver": "driver.zip", "driver_version": 470.60}, "Put it in quotes"),
        ({"driver": "NVIDIA-Linux-x86_64-550.90.07-grid.run"}, "no vGPU host driver"),
        ({"driver": "NVIDIA-Linux-x86_64-550.90.07.run"}, "no vGPU host driver"),
    ],
)
def test_a_mistake_is_named(typed, message):
    with pytest.raises(GpuError, match=message) as refusal:
        parse_host_options(typed)
    assert "secret" not in str(refusal.value)


def test_a_file_on_the_controller_must_be_there_and_whole(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / RUN).write_bytes(b"driver")

    check_driver_file(Driver("550.90.05", RUN, checksum=f"sha256:{DIGEST}"))
    assert absolute_path(RUN) == tmp_path / RUN
    with pytest.raises(GpuError, match=f"has the checksum sha256:{DIGEST}"):
        check_driver_file(Driver("550.90.05", RUN, checksum=f"sha256:{'0' * 64}"))
    with pytest.raises(GpuError, match="No such file"):
        check_driver_file(Driver("550.90.05", "missing.zip"))


def test_an_archive_gives_the_hosts_own_format_or_else_the_installer():
    rpms = [f"Host_Drivers/NVIDIA-vGPU-rhel-{release}-550.90.05.x86_64.rpm" for release in ("8.10", "9.4")]
    members = ["Guest_Drivers/nvidia-linux-grid-550_550.90.07_amd64.deb", f"Host_Drivers/{RUN}", rpms[0]]

    assert [host_driver_in(members, native) for native in (Format.RPM, Format.DEB, None)] == [
        rpms[0],
        members[1],
        members[1],
    ]
    with pytest.raises(GpuError, match="several host drivers"):
        host_driver_in(rpms, Format.RPM)
