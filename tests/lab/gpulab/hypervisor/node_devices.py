"""A machine's devices in libvirt's node device XML."""

import re
from xml.etree import ElementTree

from gpulab.errors import LabError
from gpulab.kernel.devices import Function, Mdev
from gpulab.kernel.machine import Machine

_MDEV_DRIVERS: dict[str | None, str] = {"i915": "intel_vgpu_mdev", "nvidia": "nvidia-vgpu-vfio"}


def describe(machine: Machine, prefix: str = "") -> dict[str, dict[str, object]]:
    """Map each device's name to its XML and the capabilities by which libvirt lists it."""
    return {
        _name(device): {"xml": xml(machine, device), "capabilities": _capabilities(device)}
        for device in machine.devices
        if _name(device).startswith(prefix)
    }


def xml(machine: Machine, device: Function | Mdev) -> str:
    if isinstance(device, Mdev):
        parent, driver, capability = _name(device.parent), _MDEV_DRIVERS[device.parent.driver], _mdev(device)
    else:
        parent = _name(device.card.bridge) if device.card.bridge else "computer"
        driver, capability = device.driver or "", _pci(machine, device)
    return (
        f"<device><name>{_name(device)}</name><path>{device.path}</path><parent>{parent}</parent>"
        f"{driver and f'<driver><name>{driver}</name></driver>'}{capability}</device>"
    )


def create(machine: Machine, definition: str) -> str:
    """Create the mdev that some XML describes, and return its name."""
    root = ElementTree.fromstring(definition)
    parent, uuid = root.findtext("parent"), root.findtext("capability/uuid", "").lower()
    wanted = {element.get("id") for element in root.iterfind("capability/type")}
    for function in machine.functions.values():
        for vgpu_type in function.mdev_types:
            if _name(function) == parent and vgpu_type.id in wanted:
                try:
                    machine.create_mdev(function, vgpu_type, uuid)
                except OSError as error:
                    raise LabError(f"internal error: Unable to start mediated device: {error.strerror}") from error
                return _name(machine.mdevs[uuid])
    raise LabError(f"internal error: Unable to start mediated device: {parent} does not support that type")


def _name(device: Function | Mdev) -> str:
    name = f"mdev_{device.name}_{device.parent.name}" if isinstance(device, Mdev) else f"pci_{device.name}"
    return re.sub(r"[-:.]", "_", name)


def _capabilities(device: Function | Mdev) -> list[str]:
    if isinstance(device, Mdev):
        return ["mdev"]
    return ["pci", "mdev_types"] if device.mdev_types else ["pci"]


def _mdev(mdev: Mdev) -> str:
    return (
        f"<capability type='mdev'><type id='{mdev.type.id}'/><uuid>{mdev.name}</uuid>"
        f"<parent_addr>{mdev.parent.name}</parent_addr><iommuGroup number='{mdev.group}'/></capability>"
    )


def _pci(machine: Machine, function: Function) -> str:
    model = function.model
    place = "".join(f"<{part}>{number}</{part}>" for part, number in function.address._asdict().items())
    return (
        f"<capability type='pci'><class>0x{model.class_code:06x}</class>{place}"
        f"<product id='0x{model.device:04x}'/><vendor id='0x{model.vendor:04x}'/>"
        f"{_sriov(function)}{_mdev_types(function)}{_iommu_group(machine, function)}"
        f"<numa node='{function.card.numa_node}'/></capability>"
    )


def _sriov(function: Function) -> str:
    card = function.card
    if function.is_vf:
        return f"<capability type='phys_function'>{card.pf.address.xml()}</capability>"
    if card.model.sriov is None or function is not card.pf:
        return ""
    # Reported with the VFs off too, which is why Nova calls an idle T4 a PF.
    vfs = "".join(vf.address.xml() for vf in card.vfs)
    return f"<capability type='virt_functions' maxCount='{card.model.sriov.total}'>{vfs}</capability>"


def _mdev_types(function: Function) -> str:
    types = "".join(
        f"<type id='{each.id}'><name>{each.name}</name><deviceAPI>vfio-pci</deviceAPI>"
        f"<availableInstances>{function.card.mechanism.available(function, each)}</availableInstances></type>"
        for each in function.mdev_types
    )
    return types and f"<capability type='mdev_types'>{types}</capability>"


def _iommu_group(machine: Machine, function: Function) -> str:
    if function.group is None:
        return ""
    members = "".join(member.address.xml() for member in machine.group_members(function.group))
    return f"<iommuGroup number='{function.group}'>{members}</iommuGroup>"
