"""The devices of each domain, resolved to the cards that they are part of."""

from __future__ import annotations

from dataclasses import dataclass

from .._model.hardware import Card, Domain, HostFacts


@dataclass(frozen=True)
class DomainGpu:
    kind: str  # card, vf or mdev
    address: str  # for an mdev, its parent
    uuid: str | None
    card: str
    model: str
    pci_id: str
    type: str | None = None
    name: str | None = None
    framebuffer_mb: int | None = None


@dataclass(frozen=True)
class Holding:
    name: str
    uuid: str
    server_name: str | None
    running: bool
    gpus: list[DomainGpu]
    other_devices: list[str]
    missing_devices: list[str]


def holdings(facts: HostFacts) -> list[Holding]:
    gpus = {gpu.uuid or gpu.address: gpu for card in facts.cards for gpu in _gpus_of(card, facts)}
    present = {function.address for function in facts.functions}

    def holding(domain: Domain) -> Holding:
        devices = (*domain.pci_devices, *domain.mdevs)
        return Holding(
            domain.name,
            domain.uuid,
            domain.server_name,
            domain.running,
            gpus=[gpus[device] for device in devices if device in gpus],
            other_devices=[device for device in devices if device not in gpus and device in present],
            missing_devices=[device for device in devices if device not in gpus and device not in present],
        )

    return [holding(domain) for domain in facts.libvirt.domains]


def _gpus_of(card: Card, facts: HostFacts) -> list[DomainGpu]:
    """Every way in which a domain can hold the card or a part of it."""
    types = {kind.id: kind for kind in card.vgpu_types}
    vf_types = {vgpu.address: vgpu.type for vgpu in card.vendor_vgpus}

    def gpu(kind: str, address: str, type_id: str | None = None, uuid: str | None = None) -> DomainGpu:
        known = types.get(type_id or "")
        details = (known.name, known.framebuffer_mb) if known else (None, None)
        return DomainGpu(
            kind, address, uuid, card.address, card.model, facts.function(address).pci_id, type_id, *details
        )

    return [
        gpu("card", card.address),
        *(gpu("vf", address, vf_types.get(address)) for address in card.vfs),
        *(gpu("mdev", mdev.parent, mdev.type, mdev.uuid) for mdev in card.mdevs),
    ]
