"""What the collection writes apart from a layout, and a real tmpfs that can be filled to the last page."""

import ctypes
import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

from unit.deployers.orders import GPU, TITAN, Inputs, running

from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import NovaChange, Service
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.host import Selection
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.writer import Writer
from ansible_collections.gpufleet.compute.plugins.module_utils._system import Completed
from ansible_collections.gpufleet.compute.plugins.plugin_utils._report_dir import write_report

CLONE_NEWNS = 0x20000
PAGE = os.sysconf("SC_PAGESIZE")
PADDING = f"# {'.' * PAGE}\n"
CHANGE = NovaChange((GPU,), aliases=(TITAN,), pci_in_placement=True, filters=("PciPassthroughFilter",))
INVENTORY = {"_meta": {"hostvars": {"gpu1": {}}}}


def nova_settings(disk):
    files = {Service.COMPUTE: (str(disk / "compute.conf"),), Service.API: (str(disk / "api.conf"),)}
    selection = Selection(tuple(files), files, "34.0.0")
    Writer(lambda argv: Completed(0, "", ""), selection, disk / "state/nova.json", restart=False).apply(CHANGE)


def inputs(deployer, *services):
    return lambda disk: Inputs(disk, deployer).ask(CHANGE, *(running({}, service) for service in services))


WRITERS = {
    "Nova's settings": (nova_settings, {"compute.conf": PADDING, "api.conf": PADDING * 3}),
    "kolla": (inputs("kolla", Service.API, Service.SCHEDULER, Service.CONDUCTOR), {"nova/nova-api.conf": PADDING}),
    "openstack_ansible": (
        inputs("openstack_ansible", Service.COMPUTE),
        {"openstack_inventory.json": json.dumps(INVENTORY), "host_vars/gpu1.yml": PADDING},
    ),
    "edpm": (inputs("edpm", Service.COMPUTE), {}),
    "reports": (
        lambda disk: write_report(str(disk), {"audit.json": PADDING, "nova/gpu1.conf": PADDING}),
        {"audit.json": "{}"},
    ),
}


def on_small_disk(folder, work):
    """It runs in a thread with a mount namespace of its own, which ends with the thread."""

    def mounted():
        assert ctypes.CDLL(None).unshare(CLONE_NEWNS) == 0, "This test needs root."
        subprocess.run(["mount", "--make-rprivate", "/"], check=True)
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={32 * PAGE}", "tmpfs", folder], check=True)
        work()

    with ThreadPoolExecutor(1) as thread:
        thread.submit(mounted).result()


def lay_out(folder, files):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)


def fill(ballast, free_pages):
    ballast.write_bytes(bytes((os.statvfs(ballast.parent).f_bavail - free_pages) * PAGE))


def contents(folder):
    """The state file names the moment of the change, so only its soundness counts."""
    files = {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}
    return {name: json.loads(text)["format"] if name.startswith("state") else text for name, text in files.items()}
