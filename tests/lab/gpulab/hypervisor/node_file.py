"""The file from which libvirt's test driver shows a host's domains and devices to real clients."""

from xml.etree import ElementTree

from gpulab.hypervisor import node_devices
from gpulab.hypervisor.domains import Domain, Hypervisor
from gpulab.kernel.machine import Machine

_RUNNING, _PAUSED, _SHUT_OFF = 1, 3, 5
# The test driver has no x86 machine types or emulators, so the rest of a definition would not load.
_KEPT = ("name", "uuid", "metadata", "memory", "vcpu", "numatune")
_PARTS = {"cpu": ("numa",), "cputune": ("vcpupin", "emulatorpin"), "memoryBacking": ("hugepages",)}

ElementTree.register_namespace("nova", "http://openstack.org/xmlns/libvirt/nova/1.1")


def render(machine: Machine, hypervisor: Hypervisor) -> str:
    domains = [_domain(domain) for domain in hypervisor.domains.values()]
    devices = [node_devices.xml(machine, device) for device in machine.devices]
    return "\n".join(["<node>", *domains, *devices, "</node>\n"])


def _domain(domain: Domain) -> str:
    definition = ElementTree.fromstring(domain.xml)
    kept = [element for element in definition if element.tag in _KEPT]
    for tag, names in _PARTS.items():
        if parts := [part for part in definition.iterfind(f"{tag}/*") if part.tag in names]:
            kept.append(ElementTree.Element(tag))
            kept[-1].extend(parts)
    hostdevs = [hostdev.element for hostdev in domain.hostdevs]
    state = _PAUSED if domain.paused else _RUNNING if domain.running else _SHUT_OFF
    saved = "<test:hasmanagedsave>yes</test:hasmanagedsave>" if domain.saved else ""
    return (
        "<domain type='test' xmlns:test='http://libvirt.org/schemas/domain/test/1.0'>"
        f"{_text(kept)}<os><type>hvm</type></os><devices>{_text(hostdevs)}</devices>"
        f"<test:runstate>{state}</test:runstate>{saved}</domain>"
    )


def _text(elements: list[ElementTree.Element]) -> str:
    return "".join(ElementTree.tostring(element, encoding="unicode") for element in elements)
