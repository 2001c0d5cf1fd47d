"""The collection on the units, init scripts and files that Debian ships."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from deployers.debian import packages
from deployers.judge import nova_reads
from deployers.sandbox import Sandbox
from oslo_config import cfg

CHECKOUT = Path(__file__).parents[3]
UNITS = ("nova-compute", "nova-api", "nova-scheduler", "nova-conductor", "placement-api")
PROGRAM = f"#!{sys.executable}\nimport json, signal, sys\nprint(json.dumps(sys.argv), flush=True)\nsignal.pause()\n"
SPEC = {"address": "0000:04:00.0", "vendor_id": "10de", "product_id": "17c2"}
ALIAS = {"name": "titan", "vendor_id": "10de", "product_id": "17c2", "device_type": "type-PCI"}
TYPES = {"nvidia-232": ["0000:3b:00.0"], "nvidia-233": ["0000:5e:00.0", "0000:af:00.0"]}


@pytest.fixture(scope="module", params=["bookworm", "trixie"])
def shipped(request, tmp_path_factory):
    root, version = packages.unpack(request.param, tmp_path_factory.mktemp(request.param))
    return root, re.search(r":([\d.]+)", version)[1]


class DebianHost:
    def __init__(self, shipped, folder):
        self.root, self.version = shutil.copytree(shipped[0], folder / "root"), shipped[1]
        self.etc, self.programs = folder / "etc", self.root / "usr/bin"
        self.etc.mkdir()
        for name in ("init.d", "nova", "placement"):  # through links, so that they can be written
            (self.etc / name).symlink_to(self.root / "etc" / name)
        users = ("nova:x:0:0::/var/lib/nova:/bin/false", "placement:x:1:1::/var/lib/placement:/bin/false")
        (self.etc / "passwd").write_text("\n".join(users))
        for name in (*UNITS, "uwsgi_python3", "systemctl"):
            (self.programs / name).write_text(PROGRAM)
            (self.programs / name).chmod(0o755)
        for tool in Path("/usr/bin").iterdir():
            if not tool.name.startswith(("uwsgi", "docker", "podman")) and not (self.programs / tool.name).exists():
                (self.programs / tool.name).symlink_to(f"/bin/{tool.name}")
        self._sandbox = Sandbox(sys.prefix, folder, [CHECKOUT, (self.etc, "/etc"), (self.programs, "/usr/bin")])

    def path(self, name):
        return self.root / name.lstrip("/")

    def run(self, job, *arguments):
        script, request = Path(__file__).with_name("on_host.py"), [job, str(self.root), self.version, *arguments]
        return json.loads(self._sandbox.run(self._sandbox.python, script, json.dumps(request)).stdout.splitlines()[-1])


@pytest.fixture
def host(shipped, tmp_path):
    return DebianHost(shipped, tmp_path)


def options_in(path):
    sections = {}
    cfg.ConfigParser(path, sections).parse()
    return {(section, name): values for section, options in sections.items() for name, values in options.items()}


def test_discovery_finds_the_files_that_each_service_reads(host):
    nova = ("nova.conf", "nova.conf.d/a.conf", "nova-compute.conf.d/a.conf", *(f"{unit}.conf" for unit in UNITS[:4]))
    for name in (*(f"/etc/nova/{each}" for each in nova), "/etc/placement/placement.conf"):
        host.path(name).parent.mkdir(exist_ok=True)
        with host.path(name).open("a") as file:
            file.write(f"\n[DEFAULT]\nmarks = {name}\n")

    found = host.run("discover")

    expected = {unit: ["packages", found["read"][unit]] for unit in UNITS}
    assert found["stopped"] == expected
    assert found["running"] == expected
    assert found["read"]["nova-compute"][-2:] == ["/etc/nova/nova.conf", "/etc/nova/nova-compute.conf"]


def test_the_editor_changes_only_gpu_options_of_the_shipped_files(host, tmp_path):
    names = ("/etc/nova/nova.conf", "/etc/nova/nova-compute.conf", "/etc/placement/placement.conf")
    before = {name: host.path(name).read_text() for name in names}
    change = {
        "device_specs": [SPEC],
        "aliases": [ALIAS],
        "mdev_types": [[name, addresses, "CUSTOM_" + name[-3:]] for name, addresses in TYPES.items()],
        "report_in_placement": True,
        "filters": ["PciPassthroughFilter"],
        "machine_types": ["x86_64=q35"],
        "placement_limits": True,
    }

    result = host.run("edit", change)

    texts = result["texts"]
    compute, control = nova_reads(texts[names[0]], texts[names[1]]), nova_reads(texts[names[0]])
    assert (compute.device_specs, compute.mdev_types, list(compute.aliases)) == ([SPEC], TYPES, ["titan"])
    assert (compute.conf.pci.report_in_placement, compute.conf.libvirt.hw_machine_type) == (True, ["x86_64=q35"])
    assert compute.conf["mdev_nvidia-233"].mdev_class == "CUSTOM_233"
    filters = nova_reads(before[names[0]]).conf.filter_scheduler.enabled_filters
    assert control.conf.filter_scheduler.enabled_filters == [*filters, "PciPassthroughFilter"]
    assert list(control.aliases) == ["titan"]
    for name in names:
        (edited := tmp_path / "edited.conf").write_text(texts[name])
        assert options_in(host.path(name)).items() <= options_in(edited).items()
    assert options_in(edited)["placement", "max_allocation_candidates"] == ["1000"]
    assert not result["changes_again"]
    assert {name: host.path(name).read_text() for name in names} == before, "It was rolled back."
