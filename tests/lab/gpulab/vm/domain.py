"""A guest of the virtual machine's own libvirtd, whose only program lists its PCI bus."""

from collections.abc import Sequence

from gpulab.address import Address
from gpulab.vm.handle import Vm
from gpulab.waiting import wait_for

_START_SECONDS = 900
_XML = """\
<domain type='qemu'>
  <name>{uuid}</name>
  <uuid>{uuid}</uuid>
  <memory unit='MiB'>16</memory>
  <os><type arch='x86_64' machine='pc'>hvm</type><kernel>/usr/local/lib/list-pci</kernel></os>
  <devices>
    <controller type='usb' model='none'/>
    <memballoon model='none'/>
    <serial type='file'><source path='{console}' append='off'/></serial>
    {devices}
  </devices>
</domain>
"""
_FUNCTION = """\
<hostdev mode='subsystem' type='pci' managed='yes'>
  <source><address domain='{0}' bus='{1}' slot='{2}' function='{3}'/></source>
</hostdev>"""
_MDEV = "<hostdev mode='subsystem' type='mdev' model='vfio-pci'><source><address uuid='{0}'/></source></hostdev>"


class Domain:
    """Making one defines it."""

    def __init__(self, vm: Vm, uuid: str, *, functions: Sequence[str] = (), mdevs: Sequence[str] = ()) -> None:
        self.uuid, self.mdevs = uuid, mdevs
        self._vm, self._console = vm, f"/var/log/libvirt/qemu/{uuid}.console"
        devices = [*(_FUNCTION.format(*Address.parse(each)) for each in functions), *map(_MDEV.format, mdevs)]
        xml = _XML.format(uuid=uuid, console=self._console, devices="\n".join(devices))
        vm.run(["virsh", "define", "/dev/stdin"], stdin=xml, timeout=_START_SECONDS)

    def start(self) -> list[str]:
        """Returns the vendor:device ids that the guest finds on its bus."""
        self._vm.run(f"rm -f {self._console} && virsh start {self.uuid}", timeout=_START_SECONDS)
        return wait_for(self._bus, "the guest to list its PCI bus", _START_SECONDS, interval=2)

    def stop(self) -> None:
        self._vm.run(["virsh", "destroy", self.uuid])

    def is_running(self) -> bool:
        return self._vm.run(["virsh", "domstate", self.uuid]).stdout.strip() == "running"

    def _bus(self) -> list[str]:
        words = self._vm.run(["cat", self._console]).stdout.split()
        return words[:-1] if words[-1:] == ["end"] else []
