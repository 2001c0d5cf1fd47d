"""The changes that nvidia-smi asks of NVIDIA's driver. A refusal is a LabError in the words of NVML."""

from gpulab.errors import LabError
from gpulab.kernel.devices import Card
from gpulab.kernel.framebuffer import GpuInstance
from gpulab.kernel.machine import Machine

_IN_USE = "In use by another client"
_NO_ROOM = "Insufficient Resources"
_NOT_FOUND = "Not Found"
_NOT_SUPPORTED = "Not Supported"


def set_mig_mode(machine: Machine, address: str, enabled: bool) -> bool:
    """Return whether the mode is in effect, and not merely pending."""
    card = machine.card_at(address)
    framebuffer = card.framebuffer
    if not card.model.mig_profiles:
        raise LabError(_NOT_SUPPORTED)
    if enabled != framebuffer.mig_enabled and (card.vfs or framebuffer.instances):
        raise LabError(_IN_USE)
    framebuffer.mig_pending = enabled
    if not (card.faults.defers_mig_mode or machine.is_busy(card)):
        framebuffer.mig_enabled = enabled
    return framebuffer.mig_enabled == enabled


def reset(machine: Machine, address: str) -> None:
    card = machine.card_at(address)
    if card.vfs or card.mdevs or card.faults.has_client or machine.is_busy(card):
        raise LabError(_IN_USE)
    card.framebuffer.clear()
    card.framebuffer.mig_enabled = card.framebuffer.mig_pending


def set_mixed_sizes(machine: Machine, address: str, enabled: bool) -> None:
    card = machine.card_at(address)
    if not card.model.placements or card.framebuffer.mig_enabled:
        raise LabError(_NOT_SUPPORTED)
    if card.framebuffer.vgpus:
        raise LabError(_IN_USE)
    card.framebuffer.mixed_sizes = enabled


def create_instance(machine: Machine, address: str, profile: int, start: int | None, compute: bool) -> int:
    card = machine.card_at(address)
    (wanted,) = (each for each in card.model.mig_profiles if each.number == profile)
    if start is not None and start not in wanted.starts:
        raise LabError("Invalid Argument")
    if card.faults.instances_left == 0:
        raise LabError(_NO_ROOM)
    instance = card.framebuffer.add_instance(wanted, start)
    if instance is None:
        raise LabError(_NO_ROOM)
    if card.faults.instances_left:
        card.faults.instances_left -= 1
    instance.has_compute_instance = compute
    return instance.number


def destroy_compute_instance(machine: Machine, address: str, number: int) -> None:
    card = machine.card_at(address)
    instance = _instance(card, number)
    if card.framebuffer.backs_vgpu(instance):
        raise LabError(_IN_USE)
    instance.has_compute_instance = False


def destroy_instance(machine: Machine, address: str, number: int) -> None:
    card = machine.card_at(address)
    instance = _instance(card, number)
    if instance.has_compute_instance or card.framebuffer.backs_vgpu(instance):
        raise LabError(_IN_USE)
    card.framebuffer.instances.remove(instance)


def _instance(card: Card, number: int) -> GpuInstance:
    for instance in card.framebuffer.instances:
        if instance.number == number:
            return instance
    raise LabError(_NOT_FOUND)
