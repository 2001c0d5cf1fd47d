"""Orders, and a folder of inputs to carry them out in."""

import json

from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import Service, Settings
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.ini import Document
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.lines import gpu_lines
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.reader import Reader
from ansible_collections.gpufleet.compute.plugins.plugin_utils._deployers.change import (
    DeployerChange,
    Destination,
    Running,
)
from ansible_collections.gpufleet.compute.plugins.plugin_utils._deployers.edits import DEPLOYERS, edits_for
from ansible_collections.gpufleet.compute.plugins.plugin_utils._deployers.folder import Folder

GPU = {"address": "0000:04:00.0", "vendor_id": "10de", "product_id": "17c2"}
BY_IDS = {"vendor_id": "10de", "product_id": "17c2"}
NIC = {"address": "0000:5e:00.1", "physical_network": "physnet1"}
OTHER_NIC = {"address": "0000:5e:00.2", "physical_network": "physnet2"}
TITAN = {"name": "titan", **BY_IDS, "device_type": "type-PCI"}
QAT = {"name": "qat", "vendor_id": "8086", "product_id": "0443"}


def line(name, value):
    return f"{name} = {json.dumps(value)}\n"


def values(lines):
    """The objects in some lines, in an order that does not depend on theirs."""
    decoded = map(json.loads, lines)
    return unordered(*(item for value in decoded for item in (value if isinstance(value, list) else [value])))


def unordered(*items):
    return sorted(items, key=lambda item: json.dumps(item, sort_keys=True))


def running(files, service=Service.COMPUTE, major=34):
    documents = [Document(path, text) for path, text in files.items()]
    return Running(service, Reader(service, documents, major).settings(), gpu_lines(documents))


class Inputs:
    def __init__(self, path, deployer):
        self.path, self.deployer = path, deployer

    def __setitem__(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text)

    def __getitem__(self, name):
        return (self.path / name).read_text()

    def order(self, change, *services, name="gpu1", major=34, partial=False):
        services = services or (Running(Service.COMPUTE, Settings()),)
        return DeployerChange(Destination(self.deployer, str(self.path), name), major, change, services, partial)

    def ask(self, change, *services, **options):
        return self.write(self.order(change, *services, **options))

    def write(self, order):
        """Returns the files that changed. Doing it again must change none."""
        folder = Folder(str(self.path))
        self.warnings = []
        edits = edits_for(order, folder, self.warnings.append)
        for edit in edits:
            folder.write(edit.path, edit.after, DEPLOYERS[self.deployer].NEW_FILE_MODE)
        assert edits_for(order, folder) == []
        return [edit.path for edit in edits]
