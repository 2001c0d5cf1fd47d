"""Who has each of a host's devices, and which of its cards are dead."""

from collections.abc import Iterator, Sequence
from xml.etree import ElementTree

from gpulab import control
from gpulab.errors import LabError
from gpulab.handle import Host, hostdev_xml
from gpulab.replica.blueprint import HostCopy
from gpulab.replica.guests import GuestCopy
from gpulab.replica.snapshot import Json

_BARE_DOMAIN = (
    "<domain type='kvm'><name/><uuid/><memory>1048576</memory><vcpu>1</vcpu>"
    "<os><type>hvm</type></os><devices/></domain>"
)
_TO_VFIO = """modprobe vfio-pci
for vf; do
    cd /sys/bus/pci/devices/"$vf" || continue
    echo vfio-pci > driver_override
    [ ! -e driver ] || echo "$vf" > driver/unbind
    echo "$vf" > /sys/bus/pci/drivers_probe
done"""


def hand_out(host: Host, original: HostCopy, copies: Sequence[GuestCopy]) -> Iterator[str]:
    """Yields a note on each thing that the lab's host refuses."""
    facts = original.facts
    if vfs := [each["address"] for each in facts["functions"] if each["physfn"] and each["driver"] == "vfio-pci"]:
        host.run(["/bin/sh", "-c", _TO_VFIO, "sh", *vfs])
    booted = {domain.uuid: domain.xml for domain in host.domains()}
    servers = {copy.domain["uuid"]: copy.server.id for copy in copies if copy.host is original}
    for domain in original.domains:
        definition = ElementTree.fromstring(booted[servers[domain["uuid"]]]) if domain["uuid"] in servers else None
        try:
            _define(host, facts, domain, _stranger(domain) if definition is None else definition)
        except LabError as error:
            yield f"The domain of {domain['server_name'] or domain['name']} does not start: {error}"
    yield from _hold_and_kill(host, original)


def _stranger(domain: Json) -> ElementTree.Element:
    """A domain that is no server's. Its name could be one that the replica's Nova gives out."""
    name = f"old-{domain['name']}" if domain["name"].startswith("instance-") else domain["name"]
    definition = ElementTree.fromstring(_BARE_DOMAIN)
    definition[0].text, definition[1].text = name, domain["uuid"]
    return definition


def _define(host: Host, facts: Json, domain: Json, definition: ElementTree.Element) -> None:
    vgpus = {vgpu["address"] for card in facts["cards"] for vgpu in card["vendor_vgpus"]}
    (section,) = definition.iterfind("devices")
    for device in (*domain["pci_devices"], *domain["mdevs"]):
        section.append(ElementTree.fromstring(hostdev_xml(device, managed=device not in vgpus)))
    control.call(host.folder.path / control.KERNEL, "define_domain", xml=ElementTree.tostring(definition, "unicode"))
    host.stop_domain(definition.findtext("name", ""))
    if domain["running"]:
        host.start_domain(definition.findtext("name", ""))


def _hold_and_kill(host: Host, original: HostCopy) -> Iterator[str]:
    """Last, since no guest starts on a dead card."""
    in_domains = {device for domain in original.domains for device in (*domain["pci_devices"], *domain["mdevs"])}
    for process in original.facts.get("processes", ()):
        if not in_domains.intersection(process["devices"]):
            try:
                host.hold(process["devices"][0])
            except LabError as error:
                yield f"No process stands in for {process['command']}: {error}"
    present = {card["address"] for card in original.entry.get("cards", ())}
    for card in original.facts["cards"]:
        if card["dead"] and card["address"] in present:
            host.kill_card(card["address"])
