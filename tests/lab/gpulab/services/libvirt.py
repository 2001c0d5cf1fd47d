"""The fake libvirt from Nova's wheel, with its devices and domains taken from the simulated host."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from xml.etree import ElementTree

from gpulab import control, numa, stalls
from gpulab.errors import LabError
from gpulab.folder import CLOUD_INSIDE
from gpulab.services.nova_fakes import libvirt as fake

_NODES = Path("/sys/devices/system/node")
# From this version, libvirt ends an mdev's name with its parent's address. The oldest Novas cannot read such a name.
_LONG_MDEV_NAMES = 7_007_000
_LONG_MDEV_NAME = re.compile(r"(mdev_\w{36})_\w+")
# With this code, Nova resumes a guest without its mdev.
_DEVICE_MISSING = 99
_HOSTDEV = re.compile(r"<hostdev .*?</hostdev>", re.DOTALL)

ElementTree.register_namespace("nova", "http://openstack.org/xmlns/libvirt/nova/1.1")


def _ask(operation: str, hypervisor: Path = control.INSIDE / control.KERNEL, /, **arguments: object) -> Any:
    try:
        return control.call(hypervisor, operation, **arguments)
    except LabError as error:
        code = _DEVICE_MISSING if str(error).startswith("device not found") else fake.VIR_ERR_INTERNAL_ERROR
        raise _error(str(error), code) from None


def _entry(uuid: str) -> Any:
    for entry in _ask("domains"):
        if entry["uuid"] == uuid:
            return entry
    raise _error(f"Domain not found: no domain with matching uuid '{uuid}'", fake.VIR_ERR_NO_DOMAIN)


def _peer(uri: str) -> Path:
    """Find the socket of the host that a URI names, in full or by the first part of its name."""
    name = urlsplit(uri).netloc
    for socket in sorted((CLOUD_INSIDE / control.PEERS).iterdir()):
        if name in (socket.name, socket.name.partition(".")[0]):
            return socket
    raise _error(f"Unable to resolve address '{name}': Name or service not known", fake.VIR_ERR_SYSTEM_ERROR)


def _error(message: str, code: int) -> Any:
    return fake.make_libvirtError(fake.libvirtError, message, error_code=code, error_message=message)


def _host_info() -> Any:
    info = fake.HostInfo(
        cpu_nodes=numa.NODES, cpu_cores=numa.CORES, cpu_threads=numa.THREADS, kB_mem=numa.NODES * numa.NODE_KB
    )
    for cell in info.numa_topology.cells:
        folder = _NODES / f"node{cell.id}/hugepages"
        huge = [
            (kb, int((folder / f"hugepages-{kb}kB/nr_hugepages").read_text())) for kb in numa.PAGE_SIZES_KB.values()
        ]
        small = (numa.NODE_KB - sum(kb * count for kb, count in huge)) // 4
        cell.mempages = fake.create_mempages([(4, small), *huge])
    return info


class NodeDevice(fake.NodeDevice):
    def __init__(self, connection: Connection, xml: str, capabilities: list[str]) -> None:
        super().__init__(connection, xml)
        self._capabilities = capabilities

    def listCaps(self) -> list[str]:
        return self._capabilities

    def setAutostart(self, autostart: bool) -> None:
        """A simulated host never boots a second time."""


class Domain(fake.Domain):
    """A handle on one of the host's domains, which outlive nova-compute and can change behind its back."""

    def __init__(self, connection: Connection, entry: dict[str, Any]) -> None:
        super().__init__(connection, entry["xml"])
        self._definition = entry["xml"]
        self._set_running(entry["running"], entry["paused"])

    def isActive(self) -> int:
        return int(self._state != fake.VIR_DOMAIN_SHUTOFF)

    def createWithFlags(self, flags: int) -> None:
        stalls.wait_if_stalled("start")
        self._change("start_domain")

    def destroy(self) -> None:
        _ask("stop_domain", name=self.name())
        self._set_running(False)

    def shutdown(self) -> None:
        self.destroy()

    def suspend(self) -> None:
        self._change("pause_domain", paused=True)

    def resume(self) -> None:
        self._change("pause_domain", paused=False)

    def managedSave(self, flags: int) -> None:
        self._change("save_domain")

    def attachDeviceFlags(self, xml: str, flags: int) -> None:
        if xml.startswith("<hostdev"):
            self._change("attach_device", xml=xml)
        else:
            super().attachDeviceFlags(xml, flags)

    def detachDeviceFlags(self, xml: str, flags: int) -> None:
        if xml.startswith("<hostdev"):
            self._change("detach_device", xml=xml)
        else:
            super().detachDeviceFlags(xml, flags)

    def undefine(self) -> None:
        _ask("undefine_domain", name=self.name())

    def XMLDesc(self, flags: int) -> str:
        """Nova defines a migrated or resumed domain from this, so put back what the fake drops or shortens."""
        definition = ElementTree.fromstring(self._definition)
        xml = _HOSTDEV.sub("", super().XMLDesc(flags))
        for path, place in (("metadata", "</uuid>"), ("devices/hostdev", "<devices>")):
            kept = "".join(ElementTree.tostring(element, encoding="unicode") for element in definition.iterfind(path))
            xml = xml.replace(place, place + kept, 1)
        return xml

    def migrateToURI3(self, dconnuri: str, params: dict[str, Any], flags: int) -> None:
        """While this runs, the domain holds devices on both hosts."""
        name, jobs, peer = self.name(), self._connection.jobs, _peer(dconnuri)
        jobs[name] = fake.VIR_DOMAIN_JOB_UNBOUNDED
        try:
            kinds, paused = _ask("send_domain", name=name), self._state == fake.VIR_DOMAIN_PAUSED
            _ask("receive_domain", peer, xml=params["destination_xml"], kinds=kinds, paused=paused)
            stalls.wait_if_stalled("migration", lambda: jobs[name] == fake.VIR_DOMAIN_JOB_CANCELLED)
            if jobs[name] == fake.VIR_DOMAIN_JOB_CANCELLED:
                _ask("undefine_domain", peer, name=name)
                raise _error("operation aborted: migration out: canceled by client", fake.VIR_ERR_OPERATION_FAILED)
            self.undefine()
            self._set_running(False)
        finally:
            # libvirt forgets a job that has ended, and Nova tells the outcome from whether the domain still runs.
            del jobs[name]

    def jobStats(self, flags: int = 0) -> dict[str, int]:
        if self.name() in self._connection.jobs:
            return {"type": fake.VIR_DOMAIN_JOB_UNBOUNDED}
        return {"type": fake.VIR_DOMAIN_JOB_NONE}

    def abortJob(self) -> None:
        if self.name() not in self._connection.jobs:
            message = "Requested operation is not valid: no job is active on the domain"
            raise _error(message, fake.VIR_ERR_OPERATION_INVALID)
        self._connection.jobs[self.name()] = fake.VIR_DOMAIN_JOB_CANCELLED

    def _change(self, operation: str, **arguments: object) -> None:
        """Nova goes on to read the outcome from the same handle."""
        _ask(operation, name=self.name(), **arguments)
        entry = _entry(self.UUIDString())
        self._definition = entry["xml"]
        self._set_running(entry["running"], entry["paused"])

    def _set_running(self, running: bool, paused: bool = False) -> None:
        active = fake.VIR_DOMAIN_PAUSED if paused else fake.VIR_DOMAIN_RUNNING
        self._state, self._id = (active, 1) if running else (fake.VIR_DOMAIN_SHUTOFF, -1)


class Connection(fake.Connection):
    def __init__(self) -> None:
        versions = _ask("versions")
        super().__init__(
            "qemu:///system",
            version=versions.get("libvirt", fake.FAKE_LIBVIRT_VERSION),
            hv_version=versions.get("qemu", fake.FAKE_QEMU_VERSION),
            hostname=_ask("hostname"),
            host_info=_host_info(),
        )
        # The live migrations under way, by domain. They are kept here because each look-up makes a new handle.
        self.jobs: dict[str, int] = {}

    def getInfo(self) -> list[Any]:
        architecture, kib, *processors = super().getInfo()
        return [architecture, kib // 1024, *processors]  # The fake gives KiB where libvirt gives MiB.

    def defineXML(self, xml: str) -> Domain:
        _ask("define_domain", xml=xml)
        return self.lookupByUUIDString(ElementTree.fromstring(xml).findtext("uuid", ""))

    def listAllDomains(self, flags: int) -> list[Domain]:
        wanted = {True: fake.VIR_CONNECT_LIST_DOMAINS_ACTIVE, False: fake.VIR_CONNECT_LIST_DOMAINS_INACTIVE}
        entries = [entry for entry in _ask("domains") if flags & wanted[entry["running"]]]
        return [Domain(self, entry) for entry in entries]

    def lookupByUUIDString(self, uuid: str) -> Domain:
        return Domain(self, _entry(uuid))

    def listDevices(self, capability: str, flags: int) -> list[str]:
        return [name for name, device in self._devices().items() if capability in device["capabilities"]]

    def listAllDevices(self, flags: int) -> list[NodeDevice]:
        if not flags & fake.VIR_CONNECT_LIST_NODE_DEVICES_CAP_PCI_DEV:
            return []
        devices = self._devices().values()
        return [NodeDevice(self, **device) for device in devices if "pci" in device["capabilities"]]

    def nodeDeviceLookupByName(self, name: str) -> NodeDevice:
        found = self._devices(prefix=name)
        if name not in found:
            message = f"Node device not found: no node device with matching name '{name}'"
            raise _error(message, fake.VIR_ERR_NO_NODE_DEVICE)
        return NodeDevice(self, **found[name])

    def nodeDeviceCreateXML(self, xml: str, flags: int) -> NodeDevice:
        return self.nodeDeviceLookupByName(self._renamed(_ask("create_node_device", definition=xml)))

    def nodeDeviceDefineXML(self, xml: str, flags: int) -> NodeDevice:
        """Nova defines an mdev only just after creating it, to mark it for autostart."""
        uuid = ElementTree.fromstring(xml).findtext("capability/uuid", "")
        (device,) = self._devices(prefix=f"mdev_{uuid.replace('-', '_')}").values()
        return NodeDevice(self, **device)

    def _devices(self, prefix: str = "") -> dict[str, Any]:
        found = _ask("node_devices", prefix=prefix)
        return {self._renamed(name): {**each, "xml": self._renamed(each["xml"])} for name, each in found.items()}

    def _renamed(self, text: str) -> str:
        """Name mdevs as the libvirt of this Nova's day did."""
        return text if self.getLibVersion() >= _LONG_MDEV_NAMES else _LONG_MDEV_NAME.sub(r"\1", text)
