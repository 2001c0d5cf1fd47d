"""A Linux guest under real libvirt, from the virtual machine's image.

It runs beside the virtual machine and not in it, because Linux takes too long to boot under two layers of emulation.
"""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.sax.saxutils import quoteattr

from gpulab.vm import access, hardware, image
from gpulab.vm.commands import run
from gpulab.vm.folder import VmFolder
from gpulab.vm.handle import Vm

# The kernel and systemd write to the console as they do in a cloud image. What follows that only saves time.
_COMMAND_LINE = (
    "root=/dev/vda1 ro console=ttyS0 systemd.show_status=yes "
    "mitigations=off cryptomgr.notests init_on_alloc=0 tsc=reliable "
    "systemd.mask=libvirtd.service systemd.mask=libvirt-guests.service"
)
_XML = """\
<domain type='qemu' xmlns:qemu='http://libvirt.org/schemas/domain/qemu/1.0'>
  <name>{uuid}</name>
  <uuid>{uuid}</uuid>
  <memory unit='MiB'>1024</memory>
  <os><type arch='x86_64' machine='pc'>hvm</type>{boot}</os>
  <features><acpi/></features>
  <devices>
    <controller type='usb' model='none'/>
    <memballoon model='none'/>
    {devices}
  </devices>
  <qemu:commandline>{arguments}</qemu:commandline>
</domain>
"""
_BOOT = "<kernel>{folder}/kernel</kernel><initrd>{folder}/initrd</initrd><cmdline>{command_line}</cmdline>"
_DISK = """\
<disk type='file'>
  <driver name='qemu' type='qcow2' cache='unsafe'/><source file='{0}'/><target dev='vda' bus='virtio'/>
</disk>"""
_RANDOMNESS = "<rng model='virtio'><backend model='random'>/dev/urandom</backend></rng>"
# These four are as Nova defines them by default.
_CONFIG_DRIVE = "<disk type='file' device='cdrom'><source file='{0}'/><target dev='hda' bus='ide'/></disk>"
_CONSOLE = "<serial type='pty'><log file='{0}' append='off'/></serial>"
_DISPLAY = "<video><model type='virtio'/></video>"
_AGENT_CHANNEL = """\
<channel type='unix'>
  <source mode='bind' path='{0.path}/agent'/><target type='virtio' name='org.qemu.guest_agent.0'/>
</channel>"""


class Hypervisor:
    """Each method is a context in which one domain runs."""

    def __init__(self, uri: str, path: Path) -> None:
        self.uri, self._path = uri, path

    def virsh(self, *words: str | Path) -> str:
        return run("virsh", "--connect", self.uri, *words)

    @contextlib.contextmanager
    def empty_domain(self, uuid: str, *, has_agent_channel: bool) -> Iterator[None]:
        """One whose system never starts."""
        with self._domain(uuid, devices=[_AGENT_CHANNEL.format(self._folder(uuid))] if has_agent_channel else []):
            yield

    @contextlib.contextmanager
    def canary(self, uuid: str, *, config_drive: Path, console: Path) -> Iterator[None]:
        """One without a network."""
        with self._linux(uuid, devices=[_CONFIG_DRIVE.format(config_drive), _CONSOLE.format(console)]):
            yield

    @contextlib.contextmanager
    def tenant(self, uuid: str) -> Iterator[Vm]:
        """One with an agent and SSH. It has booted when the context begins."""
        folder = self._folder(uuid)
        devices = [_AGENT_CHANNEL.format(folder), _CONSOLE.format(folder.console)]
        with self._linux(uuid, devices=devices, arguments=access.prepare(folder)):
            machine = Vm(folder.path)
            machine.wait_for_boot()
            yield machine

    @contextlib.contextmanager
    def _linux(self, uuid: str, *, devices: Sequence[str], arguments: Sequence[str] = ()) -> Iterator[None]:
        folder = self._folder(uuid)
        image.make_overlay(folder.disk)
        for name in ("kernel", "initrd"):
            image.copy_out(f"/usr/local/lib/guest-{name}", folder.path / name)
        with self._domain(
            uuid,
            boot=_BOOT.format(folder=folder.path, command_line=_COMMAND_LINE),
            devices=[_DISK.format(folder.disk), _RANDOMNESS, _DISPLAY, *devices],
            arguments=[*hardware.guest_arguments(), *arguments],
        ):
            yield

    @contextlib.contextmanager
    def _domain(
        self, uuid: str, *, devices: Sequence[str], boot: str = "", arguments: Sequence[str] = ()
    ) -> Iterator[None]:
        words = "".join(f"<qemu:arg value={quoteattr(word)}/>" for word in arguments)
        definition = self._folder(uuid).path / "domain.xml"
        definition.write_text(_XML.format(uuid=uuid, boot=boot, devices="\n".join(devices), arguments=words))
        self.virsh("create", definition)
        try:
            yield
        finally:
            self.virsh("destroy", uuid)

    def _folder(self, uuid: str) -> VmFolder:
        # Short, because the path of a socket in it may have only 108 bytes.
        folder = VmFolder(self._path / uuid[:8])
        folder.path.mkdir(exist_ok=True)
        return folder
