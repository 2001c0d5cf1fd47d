"""How to give a server other GPUs, without stranding it."""

from __future__ import annotations

import contextlib

from ...module_utils._model.cloud import Server
from .._fleet.compute_host import ComputeHost
from .._fleet.unknown import Unknown
from .._nova.names import AttachmentType
from .phrases import reshelve, resize
from .stranding import strandings


def reallocate(host: ComputeHost, server: Server, status: str | None = None) -> str:
    """Sentences that make Nova choose the server's GPUs afresh. `status` is the one that earlier steps leave.

    A shelved server gives up its GPU and cannot be resized, so shelving is advised only if it is known to come back.
    """
    try:
        doubt = "could not be unshelved" if any(strandings(host.fleet, server, host)) else None
    except Unknown:
        doubt = "is not known to find a host again"
    if doubt:
        steps = resize(server, "another flavor that can boot today", status)
        return f"Do not shelve it, because it {doubt}. To give it new GPUs, {steps}. That stops the guest."
    advice = f"To give it new GPUs, {reshelve(server, status)}. That stops the guest, and needs a free GPU of its kind."
    with contextlib.suppress(Unknown):
        has_alias = any(want.attachment is AttachmentType.PCI for want in host.fleet.wants(server.flavor))
        if has_alias and host.fleet.pci_in_placement and host.cloud.history.has_moved(server):
            return f"{advice} Audit again afterwards: once a server has moved, Nova can take the wrong device for it."
    return advice
