"""The script that runs in guests, under a real shell, and the readers of what guests say."""

import base64
import json
import subprocess
from dataclasses import replace

import pytest

from ansible_collections.gpufleet.compute.plugins.module_utils._guest.entry import ask_agents
from ansible_collections.gpufleet.compute.plugins.module_utils._guest.report import SCRIPT, read_report
from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.guest import Access, GuestGpu, GuestView
from ansible_collections.gpufleet.compute.plugins.module_utils._system import Completed
from ansible_collections.gpufleet.compute.plugins.plugin_utils._verify.untrusted import tamed_result

FIRST, SECOND = "0000:00:05.0", "0000:00:0a.0"
A100 = ("0x10de", "0x20f1", "0x030200", "nvidia")
HOST_BRIDGE = {"0000:00:00.0": ("0x8086", "0x1237", "0x060000", None)}
QUERY = """
==============NVSMI LOG==============

Driver Version                            : 550.90.07
Attached GPUs                             : 2
GPU 00000000:00:05.0
    Product Name                          : GRID A100-10C
    GPU UUID                              : GPU-1
    vGPU Software Licensed Product
        Product Name                      : NVIDIA Virtual Compute Server
        License Status                    : Licensed (Expiry: 2030-1-1 9:40:22 GMT)
    FB Memory Usage
        Total                             : 10240 MiB
    BAR1 Memory Usage
        Total                             : 4096 MiB
    ECC Errors
        Total                             : 0

GPU 00000000:00:0A.0
    Product Name                          : NVIDIA A100-PCIE-40GB
    MIG Device
        FB Memory Usage
            Total                         : 4864 MiB
    vGPU Software Licensed Product
        License Status                    : N/A
    FB Memory Usage
        Total                             : 40960 MiB
"""


@pytest.fixture
def look(tmp_path):
    """Runs the script on a bus in a temporary folder, with a shell script for nvidia-smi."""

    def run(bus, nvidia_smi=None):
        for address, (vendor, device, pci_class, driver) in bus.items():
            folder = tmp_path / "devices" / address
            folder.mkdir(parents=True)
            for name, value in {"vendor": vendor, "device": device, "class": pci_class}.items():
                (folder / name).write_text(f"{value}\n")
            if driver:
                (folder / "driver").symlink_to(f"../../drivers/{driver}")
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{nvidia_smi or 'echo It must not run.; exit 1'}")
        (tmp_path / "nvidia-smi").chmod(0o755)
        script = SCRIPT.replace("/sys/bus/pci", str(tmp_path))
        environment = {"PATH": str(tmp_path), "LC_ALL": "C.UTF-8"}
        done = subprocess.run(["/bin/sh", "-c", script], env=environment, capture_output=True, check=True)
        return read_report(done.stdout.decode(errors="replace"), Access.SSH)

    return run


def framed(*lines):
    return "".join(f"gpufleet[{line}]\r\n" for line in ("begin", *lines, f"end {len(lines)}"))


PCI_LINE = f"pci {FIRST} 0x10de 0x20f1 0x030200 nvidia"
ONE_GPU = (GuestGpu(FIRST, "10de:20f1", "nvidia"),)


@pytest.mark.parametrize(
    "head",
    [
        "Driver Version : 610.57.04 [Deprecated; use KMD Version instead]\nKMD Version : 610.57.04",
        "Driver Version : 610.57.04 [Deprecated]",
        "KMD Version : 610.57.04",
    ],
)
def test_the_driver_s_version_is_only_its_number(look, head):
    assert look({FIRST: A100}, f"echo '{head}'").driver_version == "610.57.04"


def test_each_gpu_gets_its_own_name_size_and_licence(look):
    view = look({FIRST: A100, SECOND: A100}, f"cat <<'END'{QUERY}END")

    assert view == GuestView(
        Access.SSH,
        gpus=(
            GuestGpu(FIRST, "10de:20f1", "nvidia", "GRID A100-10C", 10240, "Licensed (Expiry: 2030-1-1 9:40:22 GMT)"),
            GuestGpu(SECOND, "10de:20f1", "nvidia", "NVIDIA A100-PCIE-40GB", 40960),
        ),
        driver_version="550.90.07",
    )


@pytest.mark.parametrize(
    ("state", "status", "lacks"),
    [
        ("Completed", "Success", False),
        ("N/A", "N/A", False),
        ("In Progress", "N/A", True),
        ("Completed", "Insufficient Resources", True),
    ],
)
def test_the_fabric_block_is_read_and_no_other_state(look, state, status, lacks):
    other = "    Inforom\n        State : Bad\n        Status : Bad\n"
    block = f"    Fabric\n        State       : {state}\n        Status      : {status}\n        CliqueId    : 0\n"

    view = look({FIRST: A100, SECOND: A100}, f"cat <<'END'{QUERY}{other}{block}{other}END")

    assert [gpu.lacks_fabric for gpu in view.gpus] == [False, lacks]


def test_only_real_gpus_count_and_nvidia_smi_needs_a_bound_driver(look):
    bus = {
        "0000:00:01.0": ("0x1234", "0x1111", "0x030000", "bochs-drm"),
        "0000:00:02.0": ("0x1af4", "0x1050", "0x038000", "virtio-pci"),
        "0000:00:03.0": ("0x10de", "0x0fb0", "0x040300", "snd_hda_intel"),
        "0000:00:04.0": ("0x1da3", "0x1020", "0x120000", "habanalabs"),
        FIRST: (*A100[:3], None),
        SECOND: ("0x1002", "0x74a1", "0x120000", "amdgpu"),
    }

    assert look(bus) == GuestView(
        Access.SSH, gpus=(GuestGpu(FIRST, "10de:20f1"), GuestGpu(SECOND, "1002:74a1", "amdgpu"))
    )


def test_a_guest_without_a_gpu_reports_none(look):
    assert look(HOST_BRIDGE) == GuestView(Access.SSH)


def test_a_bus_that_cannot_be_read_is_not_one_without_gpus(look):
    with pytest.raises(GpuError, match="cannot read its PCI bus"):
        look({})


def test_a_byte_that_is_not_utf_8_spoils_nothing_else(look):
    query = QUERY.replace("A100-10C", r"\377")

    view = look({FIRST: A100}, f"printf '{query}'")

    assert (view.gpus[0].name, view.gpus[0].framebuffer_mb) == ("GRID ?", 10240)


def test_a_failing_nvidia_smi_is_quoted(look):
    view = look({FIRST: A100}, "echo; echo 'Failed to initialize NVML: Driver/library version mismatch'; exit 18")

    assert (view.gpus, view.driver_version) == (ONE_GPU, None)
    assert view.driver_error == "Failed to initialize NVML: Driver/library version mismatch"


def test_a_flood_is_cut_and_stays_text(look):
    name = r"\033[2J{{ 7 * 7 }}" + "x" * 500
    view = look({FIRST: A100}, f"echo GPU {FIRST}; yes \"$(printf '  Product Name : {name}')\" | head -n 5000")

    assert view.gpus[0].name.startswith("?[2J?? 7 * 7 ??xxx")
    assert len(view.gpus[0].name) < 200


def test_a_report_is_found_among_the_messages_of_a_console():
    prefixed = framed(PCI_LINE).replace("gpufleet", "[ 9.1] eth0: down\n[ 9.2] cloud-init[88]: gpufleet")

    assert read_report(f"Linux version 6.1\n{prefixed}login:", Access.CONSOLE).gpus == ONE_GPU


def test_a_garbled_report_is_never_taken_for_one_with_fewer_gpus():
    garbled = framed(PCI_LINE).replace("0x20f1", "[ 9.1] random: crng init done\r\n0x20f1")

    with pytest.raises(GpuError, match="no whole report"):
        read_report(garbled, Access.CONSOLE)
    assert read_report(garbled + framed(PCI_LINE), Access.CONSOLE).gpus == ONE_GPU


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        ("", "no whole report"),
        (framed(PCI_LINE)[:-20], "no whole report"),
        (framed("pci here 0x10de 0x20f1 0x030200"), "malformed"),
        (framed(*[PCI_LINE] * 65), "more than 64"),
    ],
)
def test_nonsense_is_refused(output, reason):
    with pytest.raises(GpuError, match=reason):
        read_report(output, Access.AGENT)


def answer(**fields):
    return Completed(0, json.dumps({"return": fields}), "")


@pytest.mark.parametrize(
    ("started", "status", "reason"),
    [
        (Completed(1, "", "error: The command guest-exec has been disabled for this instance"), None, "Use SSH"),
        (
            Completed(1, "", "error: Command guest-exec has been disabled: the agent is in frozen state"),
            None,
            "snapshot",
        ),
        (Completed(1, "", "error: Requested operation is not valid: domain is not running"), None, "paused or stopped"),
        (Completed(0, "[]", ""), None, "malformed"),
        (Completed(0, "[" * 100_000, ""), None, "malformed"),
        (answer(pid="1; reboot"), None, "started no process"),
        (answer(pid=7), answer(exited=False), "within 0.01 s"),
        (answer(pid=7), answer(exited=True), "no whole report"),
        (answer(pid=7), answer(exited=True, **{"out-data": 5}), "not base64"),
        (answer(pid=7), answer(exited=True, **{"out-data": "A" * 400_000}), "too long"),
    ],
    ids=range(10),
)
def test_an_agent_that_misbehaves_gives_a_reason_and_spoils_no_other(started, status, reason):
    good = answer(pid=7, exited=True, **{"out-data": base64.b64encode(framed(PCI_LINE).encode()).decode()})

    def virsh(argv, timeout):
        return good if "good" in argv else status if "guest-exec-status" in argv[-1] else started

    views = ask_agents(["bad", "good"], "test:///default", virsh, 0.01)

    assert reason in views["bad"].error
    assert views["good"] == replace(views["bad"], error=None, gpus=ONE_GPU)


def test_a_guest_cannot_add_to_the_result_of_the_module():
    gpu = {"address": FIRST, "pci_id": "10de:20f1", "name": "{{ 7 }}\n\x1b" + "x" * 999, "framebuffer_mb": 10**20}
    result = tamed_result(
        {"changed": True, "ansible_facts": {"gpu_report_dir": "x"}, "guest": {"access": "console", "gpus": [gpu]}}
    )

    assert (sorted(result), result["changed"], result["guest"]["access"]) == (["changed", "guest"], False, "ssh")
    (tamed,) = result["guest"]["gpus"]
    assert (tamed["name"], tamed["framebuffer_mb"]) == ("?? 7 ?? ?" + "x" * 191, None)


@pytest.mark.parametrize(
    "guest", [None, {"access": "ssh", "gpus": 3}, {"access": "ssh", "gpus": [{"address": "", "pci_id": ""}] * 65}]
)
def test_a_malformed_result_is_a_guest_that_could_not_be_entered(guest):
    assert tamed_result({"guest": guest})["guest"]["error"]
