"""The audit can afford to judge on what is likely. Nothing is taken away on that."""

from __future__ import annotations

from .._audit.phrases import restart
from .._fleet.compute_host import ComputeHost
from .._fleet.unknown import Unknown


def require_known_offers(host: ComputeHost) -> None:
    """Raises unless what the files offer is what the running nova-compute offers."""
    host.require_release()
    host.require_valid_settings()
    if host.service.stale or host.service.restart_pending:
        raise Unknown(f"nova-compute may run with older settings than its files. First {restart(host.service)}.")
