"""A host's domains. Starting one claims its devices, and fails where libvirt or QEMU would."""

from dataclasses import dataclass, field
from functools import partial
from xml.etree import ElementTree

from gpulab.address import Address
from gpulab.errors import LabError
from gpulab.hypervisor.vfio import VfioNodes
from gpulab.kernel.devices import Function
from gpulab.kernel.drivers import DRIVERS
from gpulab.kernel.holders import Holder
from gpulab.kernel.machine import Machine


@dataclass(frozen=True)
class Hostdev:
    device: str
    is_mdev: bool
    managed: bool
    element: ElementTree.Element


@dataclass
class Domain:
    name: str
    xml: str
    running: bool = False
    paused: bool = False
    # Its memory is on disk, as after Nova's suspend.
    saved: bool = False
    # The devices of its definition that were detached while it ran. It wakes from a save without them.
    detached: set[str] = field(default_factory=set)
    held: list[str] = field(default_factory=list)
    # The functions that libvirt took from a host driver, and gives back when the domain stops.
    borrowed: list[Function] = field(default_factory=list)

    @property
    def hostdevs(self) -> list[Hostdev]:
        """A running domain shows only what it still holds. A stopped one shows its whole definition."""
        defined = [_hostdev(element) for element in ElementTree.fromstring(self.xml).iterfind("devices/hostdev")]
        return [hostdev for hostdev in defined if not self.running or hostdev.device in self.held]

    @property
    def current_xml(self) -> str:
        if not (self.running and self.detached):
            return self.xml
        root = ElementTree.fromstring(self.xml)
        for devices in root.iterfind("devices"):
            for element in devices.findall("hostdev"):
                if _hostdev(element).device in self.detached:
                    devices.remove(element)
        return ElementTree.tostring(root, encoding="unicode")


class Hypervisor:
    def __init__(self, machine: Machine, vfio: VfioNodes) -> None:
        self._machine = machine
        self._vfio = vfio
        self.domains: dict[str, Domain] = {}

    def find(self, name: str) -> Domain:
        if name not in self.domains:
            raise LabError(f"Domain not found: no domain with matching name '{name}'")
        return self.domains[name]

    def find_running(self, name: str) -> Domain:
        domain = self.find(name)
        if not domain.running:
            raise LabError("Requested operation is not valid: domain is not running")
        return domain

    def define(self, xml: str) -> None:
        name = ElementTree.fromstring(xml).findtext("name", "")
        self.domains.setdefault(name, Domain(name, xml)).xml = xml

    def undefine(self, name: str) -> None:
        self.stop(name)
        del self.domains[name]

    def start(self, name: str) -> None:
        domain = self.find(name)
        if domain.running:
            raise LabError("Requested operation is not valid: domain is already running")
        if not domain.saved:
            domain.detached.clear()
        hostdevs = [hostdev for hostdev in domain.hostdevs if hostdev.device not in domain.detached]
        try:
            # Every device leaves its host driver before any group is judged, as one may hold several of them.
            for hostdev in hostdevs:
                self._prepare(domain, hostdev)
            for hostdev in hostdevs:
                self._open(domain, hostdev)
        except LabError:
            self.stop(name)
            raise
        domain.running, domain.saved = True, False

    def stop(self, name: str) -> None:
        domain = self.find(name)
        domain.running = domain.paused = False
        for device in list(domain.held):
            self._unplug(domain, device)
        while domain.borrowed:
            self._rebind(domain.borrowed.pop(), None)

    def set_paused(self, name: str, paused: bool) -> None:
        self.find_running(name).paused = paused

    def detach(self, name: str, xml: str) -> None:
        """Take a device from a running domain, and leave it in the definition."""
        domain, device = self.find_running(name), _hostdev(ElementTree.fromstring(xml)).device
        if device not in domain.held:
            raise LabError(f"device not found: host device {device} not found")
        self._unplug(domain, device)
        self._give_back(domain, device)
        domain.detached.add(device)

    def attach(self, name: str, xml: str) -> None:
        """Undo `detach`."""
        domain, hostdev = self.find_running(name), _hostdev(ElementTree.fromstring(xml))
        if hostdev.device not in domain.detached:
            raise LabError(f"The lab attaches only what was detached from {name}, and {hostdev.device} was not.")
        try:
            self._prepare(domain, hostdev)
            self._open(domain, hostdev)
        except LabError:
            self._give_back(domain, hostdev.device)
            raise
        domain.detached.remove(hostdev.device)

    def describe(self) -> list[dict[str, object]]:
        return [
            {
                "name": domain.name,
                "uuid": ElementTree.fromstring(domain.xml).findtext("uuid"),
                "running": domain.running,
                "paused": domain.paused,
                "saved": domain.saved,
                "xml": domain.current_xml,
                "gpus": [self._describe_gpu(hostdev) for hostdev in domain.hostdevs],
            }
            for domain in self.domains.values()
        ]

    def _describe_gpu(self, hostdev: Hostdev) -> dict[str, str | None]:
        if not hostdev.is_mdev:
            function = self._machine.functions.get(hostdev.device)
            if function and (vgpu := function.card.framebuffer.vgpus.get(function.name)):
                return {"address": function.name, "name": vgpu.type.name, "type": vgpu.type.id}
            return {"address": hostdev.device, "name": function.card.model.product if function else None}
        if mdev := self._machine.mdevs.get(hostdev.device):
            return {"address": mdev.parent.name, "name": mdev.type.name, "uuid": mdev.name, "type": mdev.type.id}
        return {"uuid": hostdev.device}

    def _prepare(self, domain: Domain, hostdev: Hostdev) -> None:
        device = hostdev.device
        if holder := self._machine.holders.of(device):
            kind = "mediated" if hostdev.is_mdev else "PCI"
            raise LabError(
                f"Requested operation is not valid: {kind} device {device} is in use by driver QEMU, "
                f"domain {holder.name}"
            )
        if hostdev.is_mdev:
            if device not in self._machine.mdevs:
                raise LabError(f"device not found: mediated device '{device}' not found")
            return
        function = self._machine.functions.get(device)
        if function is None:
            raise LabError(f"Device {device} not found: could not access /sys/bus/pci/devices/{device}/config")
        if function.group is None:
            raise LabError("unsupported configuration: host doesn't support passthrough of host PCI devices")
        if function.card.dead:
            raise LabError(f"internal error: Unknown PCI header type '127' for device '{device}'")
        if hostdev.managed and not function.has_vfio_driver:
            self._machine.load_module("vfio_pci")
            domain.borrowed.append(function)
            self._rebind(function, "vfio-pci")

    def _open(self, domain: Domain, hostdev: Hostdev) -> None:
        device = hostdev.device
        problem = self._mdev_problem(device) if hostdev.is_mdev else self._pci_problem(domain, device)
        if problem:
            raise LabError(f"internal error: qemu unexpectedly closed the monitor: vfio {device}: {problem}")
        holder = Holder(domain.name, partial(self._unplug, domain))
        self._vfio.open(device, holder, ["qemu-system-x86_64", "-name", f"guest={domain.name}"])
        domain.held.append(device)

    def _mdev_problem(self, uuid: str) -> str | None:
        mdev = self._machine.mdevs.get(uuid)
        if mdev is None or mdev.parent.card.dead:
            return "error getting device from group: Input/output error"
        return "device is already attached" if self._machine.holders.of(uuid) else None

    def _pci_problem(self, domain: Domain, address: str) -> str | None:
        function = self._machine.functions[address]
        if not function.is_vfio_device:
            return f"failed to open /dev/vfio/{function.group}: No such file or directory"
        for member in self._machine.group_members(function.group):
            if member.driver and not (member.is_vfio_device or DRIVERS[member.driver].shares_group):
                return f"group {function.group} is not viable"
            holder = self._machine.holders.of(member.name)
            if holder and (holder.name != domain.name or member is function):
                return f"failed to open /dev/vfio/{function.group}: Device or resource busy"
        if not (self._machine.spec.remaps_interrupts or self._machine.allows_unsafe_interrupts):
            return "failed to set iommu for container: Operation not permitted"
        if not function.card.mechanism.is_usable(function):
            return f"error getting device from group {function.group}: Input/output error"
        return None

    def _unplug(self, domain: Domain, device: str) -> None:
        domain.held.remove(device)
        self._vfio.release(device)

    def _give_back(self, domain: Domain, device: str) -> None:
        for function in [each for each in domain.borrowed if each.name == device]:
            domain.borrowed.remove(function)
            self._rebind(function, None)

    def _rebind(self, function: Function, override: str | None) -> None:
        if function.name in self._machine.functions:
            function.override = override
            self._machine.detach(function, "libvirt rebound it")
            self._machine.probe(function.name)


def _hostdev(element: ElementTree.Element) -> Hostdev:
    source = element.find("source/address")
    if source is None:
        raise LabError("XML error: Missing <source> element in hostdev device")
    if element.get("type") == "mdev":
        return Hostdev(source.attrib["uuid"], is_mdev=True, managed=False, element=element)
    address = Address(*(int(source.get(part, "0"), 16) for part in Address._fields))
    return Hostdev(str(address), is_mdev=False, managed=element.get("managed") == "yes", element=element)
