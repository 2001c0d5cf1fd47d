"""The pools that get another resource class than their own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ....module_utils._model.cloud import Provider
from ..._nova.names import VGPU
from .assigned_host import AssignedHost
from .kept_classes import kept_classes
from .plain_class import pools_with_plain_class


@dataclass(frozen=True)
class PoolClasses:
    by_pool: dict[str, str]
    reasons_for_plain: dict[str, str]  # by pool, why it has VGPU without asking for it


def pool_classes(hosts: Sequence[AssignedHost], elsewhere: Sequence[Provider] = ()) -> PoolClasses:
    """A class that servers already ask for wins over the plain one. `elsewhere` are the providers of other hosts."""
    kept = kept_classes(hosts)
    reasons = {name: reason for name, reason in pools_with_plain_class(hosts, elsewhere).items() if name not in kept}
    return PoolClasses(dict.fromkeys(reasons, VGPU) | kept, reasons)
