"""The GPUs that a flavor asks for."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..._nova.aliases import Alias
from ..._nova.names import Route


@dataclass(frozen=True)
class Want:
    """One alias, or one class of one request group."""

    route: Route
    name: str  # of the alias or the class
    count: int
    # On the PCI route, its definitions, any of which will do. None if it is undefined.
    aliases: tuple[Alias, ...] = field(default=(), compare=False)
    required: frozenset[str] = frozenset()  # on the mdev route, traits
    forbidden: frozenset[str] = frozenset()
    is_numbered: bool = field(default=False, compare=False)  # then only its own provider's traits count

    def __str__(self) -> str:
        return f"{self.count} of {'the alias ' * (self.route is Route.PCI)}{self.name}"
