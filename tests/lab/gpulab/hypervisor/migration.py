"""Sends a domain's state to another host or to disk, and fails where libvirt or QEMU would."""

from xml.etree import ElementTree

from gpulab.errors import LabError
from gpulab.hypervisor.domains import Hostdev, Hypervisor
from gpulab.kernel.machine import Machine


class Migrations:
    def __init__(self, machine: Machine, hypervisor: Hypervisor) -> None:
        self._machine = machine
        self._hypervisor = hypervisor

    def send(self, name: str) -> list[str]:
        """Return the kind of each of a running domain's devices, which stands for the state that QEMU would send."""
        return [self._kind(hostdev) for hostdev in self._hypervisor.find_running(name).hostdevs]

    def save(self, name: str) -> None:
        """Stop a domain with its memory on disk. This too needs the state of each device that it still holds."""
        self.send(name)
        self._hypervisor.stop(name)
        self._hypervisor.find(name).saved = True

    def receive(self, xml: str, kinds: list[str], paused: bool = False) -> None:
        """Start an incoming domain, or else leave nothing of it behind."""
        name = ElementTree.fromstring(xml).findtext("name", "")
        if name in self._hypervisor.domains and self._hypervisor.domains[name].running:
            raise LabError(f"Requested operation is not valid: domain '{name}' is already active")
        self._hypervisor.define(xml)
        try:
            self._hypervisor.start(name)
            if self.send(name) != kinds:
                raise LabError("internal error: QEMU unexpectedly closed the monitor: load of migration failed")
        except LabError:
            self._hypervisor.undefine(name)
            raise
        self._hypervisor.set_paused(name, paused)

    def _kind(self, hostdev: Hostdev) -> str:
        """Only NVIDIA's vGPUs, and functions on a variant driver, can hand over their state."""
        if hostdev.is_mdev:
            mdev = self._machine.mdevs[hostdev.device]
            card, kind = mdev.parent.card, mdev.type.name
            is_able = bool(card.model.vgpu_types)
        else:
            function = self._machine.functions[hostdev.device]
            card = function.card
            vgpu = card.framebuffer.vgpus.get(function.name)
            kind = vgpu.type.name if vgpu else card.model.product
            is_able = function.driver != "vfio-pci"
        if not is_able or card.faults.cannot_migrate:
            raise LabError(
                "Requested operation is not valid: cannot migrate domain: "
                f"{hostdev.device}: VFIO migration is not supported in kernel"
            )
        return kind
