"""Booting canaries, reading their consoles, and deleting them and nothing else."""

from __future__ import annotations

import base64
import contextlib
import uuid
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from .._guest.report import USER_DATA, read_report
from .._model.canary import CANARY_MARK, Canary
from .._model.errors import GpuError
from .._model.guest import Access, GuestView, plain
from .._model.wording import listing
from .api import Api, Json, NotFoundError, UnavailableError, dotted, in_parallel, poll
from .connection import Cloud
from .nova import to_server

# Before it, the only way to choose a host bypasses the scheduler's filters, which are part of what is being proved.
_CHOSEN_HYPERVISOR = (2, 74)
_METADATA = {CANARY_MARK: "Booted by gpufleet.compute.verify, and safe to delete."}
_POLL_SECONDS = 1
_CONSOLE_POLL_SECONDS = 2


def find_canaries(nova: Api) -> list[Json]:
    """Only the caller's own project is listed, so no tenant can have a server deleted by imitating the marks."""
    rows = nova.pages("/servers/detail", "servers", tags=CANARY_MARK)
    return [row for row in rows if is_canary(row, nova.session.get_project_id())]


def is_canary(row: Json, project_id: str) -> bool:
    return (
        row.get("tenant_id") == project_id
        and row.get("name", "").startswith(f"{CANARY_MARK}-")
        and CANARY_MARK in row.get("tags", ())
        and CANARY_MARK in row.get("metadata", ())
    )


def delete_canaries(cloud: Cloud, rows: Sequence[Json], seconds: float) -> None:
    """One that refuses does not keep the others from going."""
    nova, placement = cloud.nova, cloud.placement

    def delete(row: Json) -> str | None:
        path = f"/servers/{row['id']}"

        def is_gone() -> bool:
            return not nova.find(path) and not placement.get(f"/allocations/{row['id']}")["allocations"]

        try:
            # Where deleted servers can be restored, a plain DELETE would leave the GPU taken.
            with contextlib.suppress(NotFoundError):
                nova.request("POST", f"{path}/action", {"forceDelete": None})
            if poll(is_gone, seconds, _POLL_SECONDS):
                return None
            return f"{row['id']} still holds its resources after {seconds:g} s"
        except GpuError as error:
            return f"{row['id']} stays ({str(error).rstrip('.')})"

    if complaints := list(filter(None, in_parallel(delete, rows))):
        raise GpuError(f"Not all canaries were deleted: {listing(complaints)}. The next run with canaries tries again.")


def require_canary_support(nova: Api, image: str) -> None:
    if nova.version and nova.version < _CHOSEN_HYPERVISOR:
        raise GpuError(
            f"Canaries need Nova's microversion {dotted(_CHOSEN_HYPERVISOR)} (Train) to be scheduled to a chosen host, "
            f"and this cloud offers {dotted(nova.version)}."
        )
    require_image_id(image)


def require_image_id(image: str) -> None:
    if not image:
        raise GpuError("Canaries need an image. Set gpu_verify_canary_image to its id.")
    try:
        uuid.UUID(image)
    except ValueError:
        raise GpuError(f"{image!r} is no image id. `openstack image show -f value -c id NAME` prints it.") from None


def boot_canaries(nova: Api, orders: Sequence[Canary], image: str, seconds: float) -> list[Canary]:
    """In the order given. A canary that fails says why, and does not stop the others."""
    by_host = defaultdict(list)
    for position, order in enumerate(orders):
        by_host[order.hypervisor].append(position)

    def launch_in_turn(positions: list[int]) -> dict[int, Canary]:
        # The scheduler tries one provider on a host, so requests that race for a host can fail while GPUs are free.
        return {position: _launch(nova, orders[position], image, seconds) for position in positions}

    launched = {key: canary for host in in_parallel(launch_in_turn, by_host.values()) for key, canary in host.items()}
    canaries = [launched[position] for position in range(len(orders))]

    def all_reported() -> bool:
        canaries[:] = in_parallel(lambda canary: _look_again(nova, canary), canaries)
        return all(map(_has_ended, canaries))

    poll(all_reported, seconds, _CONSOLE_POLL_SECONDS)
    return [canary if _has_ended(canary) else _given_up(canary, seconds) for canary in canaries]


def _launch(nova: Api, order: Canary, image: str, seconds: float) -> Canary:
    """Returns once the host has claimed the canary's devices, or Nova has given up."""
    request = {
        "name": f"{CANARY_MARK}-{uuid.uuid4().hex[:8]}",
        "flavorRef": order.flavor,
        "imageRef": image,
        "hypervisor_hostname": order.hypervisor,
        "networks": "none",
        "config_drive": True,
        "user_data": base64.b64encode(USER_DATA.encode()).decode(),
        "metadata": _METADATA,
        "tags": [CANARY_MARK],
        **({"availability_zone": order.zone} if order.zone else {}),
    }
    canary = order
    try:
        server_id = nova.request("POST", "/servers", {"server": request})["server"]["id"]

        def is_placed() -> bool:
            nonlocal canary
            canary = _refreshed(nova, order, server_id)
            return bool(canary.fault or (canary.server and canary.server.hypervisor_hostname))

        poll(is_placed, seconds, _POLL_SECONDS)
    except GpuError as error:
        return replace(canary, fault=str(error))
    return canary


def _refreshed(nova: Api, canary: Canary, server_id: str) -> Canary:
    row = nova.get(f"/servers/{server_id}")["server"]
    if "name" not in row:
        raise GpuError("The canary's cell does not answer.")
    fault = plain(row.get("fault", {}).get("message") or "Nova gave no reason.") if row["status"] == "ERROR" else None
    return replace(canary, server=to_server(row), fault=fault)


def _look_again(nova: Api, canary: Canary) -> Canary:
    if _has_ended(canary) or canary.server is None:
        return canary
    server_id = canary.server.id
    try:
        canary = _refreshed(nova, canary, server_id)
    except UnavailableError:
        raise  # no fault of the canary's, and the wait goes on
    except GpuError as error:
        return replace(canary, fault=str(error))
    if not _is_active(canary):
        return canary
    try:
        log = nova.request("POST", f"/servers/{server_id}/action", {"os-getConsoleOutput": {}})["output"]
        return replace(canary, view=read_report(log, Access.CONSOLE))
    except GpuError as error:
        return replace(canary, view=GuestView(Access.CONSOLE, error=str(error)))


def _is_active(canary: Canary) -> bool:
    return canary.server is not None and canary.server.status == "ACTIVE" and not canary.server.task_state


def _has_ended(canary: Canary) -> bool:
    return bool(canary.fault or (canary.view and not canary.view.error))


def _given_up(canary: Canary, seconds: float) -> Canary:
    if canary.view is None:
        return replace(canary, fault=f"It did not become ACTIVE within {seconds:g} s.")
    advice = f"It had {seconds:g} s. The image must run user data from a config drive, with a serial console."
    return replace(canary, view=replace(canary.view, error=f"{canary.view.error} {advice}"))
