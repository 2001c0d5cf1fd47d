"""The GPUs that a flavor asks for."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._nova.aliases import Alias
from .._nova.names import AttachmentType


@dataclass(frozen=True)
class GpuRequest:
    """One alias, or one class of one request group."""

    attachment: AttachmentType
    name: str  # of the alias or the class
    count: int
    # For a PCI device, its definitions, any of which will do. None if it is undefined.
    aliases: tuple[Alias, ...] = field(default=(), compare=False)
    required: frozenset[str] = frozenset()  # for an mdev, traits
    forbidden: frozenset[str] = frozenset()
    is_numbered: bool = field(default=False, compare=False)  # then only its own provider's traits count

    def __str__(self) -> str:
        return f"{self.count} of {'the alias ' if self.attachment is AttachmentType.PCI else ''}{self.name}"
