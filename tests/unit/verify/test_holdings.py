from dataclasses import replace

from unit.audit.builders import A, B, Site, a100, uuid_of, v100, vfs

from ansible_collections.gpufleet.compute.plugins.module_utils._host.domain_xml import parse_domains
from ansible_collections.gpufleet.compute.plugins.module_utils._host.holdings import holdings
from ansible_collections.gpufleet.compute.plugins.module_utils._model.hardware import Function
from ansible_collections.gpufleet.compute.plugins.module_utils._model.mechanism import Mechanism
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import Settings

WHOLE, AUDIO, GONE = "0004:04:00.0", "0004:04:00.1", "0000:77:00.0"
PARENT, VF = vfs(A)[0], vfs(B)[0]
DOMAIN = f"""
<domain xmlns:qemu='http://libvirt.org/schemas/domain/qemu/1.0'>
  <name>vm</name><uuid>{uuid_of("vm")}</uuid>
  <devices>
    <hostdev type='pci'>
      <source><address domain='0x0004' bus='0x04' slot='0x00' function='0x0'/></source>
      <address type='pci' domain='0x0000' bus='0x41' slot='0x00' function='0x0'/>
    </hostdev>
    <hostdev type='pci'><source><address domain='0x0004' bus='0x04' slot='0x00' function='0x1'/></source></hostdev>
    <hostdev type='pci'><source><address bus='0x77'/></source></hostdev>
    <hostdev type='mdev'><source><address uuid='{uuid_of("lost")}'/></source></hostdev>
  </devices>
  <qemu:commandline>
    <qemu:arg value='-device'/><qemu:arg value='vfio-pci,host={VF[5:]}'/>
    <qemu:arg value='-device'/><qemu:arg value='vfio-pci,sysfsdev=/sys/bus/mdev/devices/{uuid_of(PARENT)}'/>
  </qemu:commandline>
</domain>
"""


def test_every_device_of_a_domain_is_resolved_or_accounted_for():
    cards = [v100(WHOLE), a100(A, {PARENT: "nvidia-471"}), a100(B, {VF: "nvidia-472"}, Mechanism.VENDOR_VFIO)]
    facts = Site(cards, Settings(), others=[Function(AUDIO, "10de", "10f0", "040300")]).snapshot().hosts[0].facts

    (held,) = holdings(replace(facts, libvirt=replace(facts.libvirt, domains=parse_domains(DOMAIN))))

    assert [(gpu.kind, gpu.address, gpu.card, gpu.type, gpu.name, gpu.framebuffer_mb) for gpu in held.gpus] == [
        ("card", WHOLE, WHOLE, None, None, None),
        ("vf", VF, B, "nvidia-472", "GRID A100-20C", 20480),
        ("mdev", PARENT, A, "nvidia-471", "GRID A100-10C", 10240),
    ]
    assert (held.other_devices, held.missing_devices) == ([AUDIO], [GONE, uuid_of("lost")])
