"""The imitated kernel and hypervisor, driven through their files and calls but without FUSE."""

import errno
import posixpath
import uuid

import pytest

from gpulab import spec
from gpulab.address import Address
from gpulab.kernel.boot import boot
from gpulab.kernel.server import Kernel
from gpulab.kernel.tree import Link


class Bench:
    def __init__(self, dev, cards, **settings):
        host = spec.parse({"cloud": False, "hosts": {"gpu1": {"cards": cards, **settings}}}).hosts["gpu1"]
        self.kernel = Kernel(boot(host), "test", dev)
        self.operations = self.kernel.operations()

    def call(self, operation, **arguments):
        return self.operations[operation](**arguments)

    def resolve(self, path):
        resolved = ""
        for part in posixpath.join("/sys/bus/pci/devices", path).split("/")[1:]:
            node = self.kernel.tree.find(f"{resolved}/{part}")
            resolved = node.target if isinstance(node, Link) else f"{resolved}/{part}"
        return resolved

    def node(self, path):
        return self.kernel.tree.find(self.resolve(path))

    def read(self, path):
        return self.node(path).content.decode().strip()

    def write(self, path, value):
        """Return "ok" or the errno's name."""
        try:
            self.kernel.write(self.resolve(path), f"{value}\n")
        except OSError as error:
            return errno.errorcode[error.errno]
        return "ok"

    def driver(self, address):
        return self.kernel.machine.functions[address].driver

    def create(self, parent, number, name=None):
        return self.write(f"{parent}/mdev_supported_types/nvidia-{number}/create", name or uuid.uuid4())

    def available(self, parent, number):
        return int(self.read(f"{parent}/mdev_supported_types/nvidia-{number}/available_instances"))

    def start(self, name, *devices, managed="yes"):
        hostdevs = "".join(
            f"<hostdev type='pci' managed='{managed}'><source>{Address.parse(device).xml()}</source></hostdev>"
            if ":" in device
            else f"<hostdev type='mdev'><source><address uuid='{device}'/></source></hostdev>"
            for device in devices
        )
        self.call("define_domain", xml=f"<domain><name>{name}</name><devices>{hostdevs}</devices></domain>")
        self.call("start_domain", name=name)


@pytest.fixture
def make_bench(tmp_path):
    benches = []

    def make(cards, **settings):
        benches.append(Bench(tmp_path, cards, **settings))
        return benches[-1]

    yield make
    for bench in benches:
        for domain in bench.call("domains"):
            bench.call("stop_domain", name=domain["name"])


@pytest.fixture
def smi():
    """Run nvidia-smi against a bench, and return its exit status and output."""

    def run(bench, arguments):
        status, _, output = bench.call("nvidia-smi", arguments=arguments.split()).partition(" ")
        return int(status), output

    return run
