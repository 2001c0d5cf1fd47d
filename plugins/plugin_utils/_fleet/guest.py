"""A server at rest, joined to its domain and to the GPUs that the domain names."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from ...module_utils._model.cloud import Server
from ...module_utils._model.hardware import Card, Domain, VgpuType
from .._nova.names import AttachmentType
from .._nova.offers import Offer
from .gpu_request import GpuRequest

if TYPE_CHECKING:
    from .compute_host import ComputeHost


@dataclass(frozen=True)
class HeldGpu:
    """A whole card, a VF or an mdev in a domain. A card's audio function and Neutron's ports are none."""

    device: str  # as the domain names it: an address or an mdev's UUID
    attachment: AttachmentType
    address: str | None = None  # its function, or an mdev's parent; None for an mdev that does not exist
    card: Card | None = None  # None where the device is gone
    vgpu_type: VgpuType | None = None
    offer: Offer | None = None  # None where Nova's settings do not offer it


@dataclass(frozen=True)
class Guest:
    host: ComputeHost
    server: Server
    domain: Domain

    @cached_property
    def gpus(self) -> list[HeldGpu]:
        return self.host.gpus_in(self.domain)

    @cached_property
    def wants(self) -> list[GpuRequest]:
        """From the server's own copy of its flavor. Aliases for other devices than GPUs are left out."""
        return self.host.fleet.wants(self.server.flavor)
