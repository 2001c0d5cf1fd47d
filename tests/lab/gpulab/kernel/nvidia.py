"""The cards as NVIDIA's driver sees them."""

import uuid

from gpulab.kernel.devices import Card
from gpulab.kernel.machine import Machine

_CLASSES = {"B": "NVS", "C": "Compute", "Q": "Quadro"}


def cards(machine: Machine) -> list[Card]:
    return sorted((card for card in machine.cards if card.pf.driver == "nvidia"), key=lambda card: card.pf.address)


def gpu_uuid(machine: Machine, card: Card) -> str:
    return f"GPU-{uuid.uuid5(uuid.NAMESPACE_DNS, f'{machine.spec.hostname}/{card.pf.name}')}"


def report(machine: Machine) -> list[dict[str, object]]:
    """What nvidia-smi prints from. It cannot talk to a dead card."""
    return [
        {
            "index": index,
            "name": card.model.product,
            "uuid": gpu_uuid(machine, card),
            "pci.bus_id": card.pf.name.upper().zfill(len("00000000:00:00.0")),
            "types": _types(card),
        }
        for index, card in enumerate(card for card in cards(machine) if not card.dead)
    ]


def _types(card: Card) -> list[dict[str, object]]:
    return [
        {
            "vGPU Type ID": hex(each.number),
            "Name": each.name,
            "Class": _CLASSES[each.series],
            "GPU Instance Profile ID": "N/A" if each.mig_profile is None else each.mig_profile,
            "Max Instances": each.max_instances,
            "Max Instances Per VM": 16 if each.series != "B" and each.mig_profile is None else 1,
            "FB Memory": f"{each.gib * 1024} MiB",
        }
        for each in card.model.vgpu_types
    ]
