"""Rules about the NVLink partitions of a board, and about the guests on such a board."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ....module_utils._model.fabric import FABRIC_MANAGER, SHARED_MODE
from ....module_utils._model.guest import Access
from ....module_utils._model.hardware import Domain
from ....module_utils._model.wording import listing
from ..._deployers.tools import Setting
from ..._fleet.board import Board, board_of
from ..._fleet.compute_host import ComputeHost
from ..._fleet.guest import Guest
from ..._text import command
from .. import misclaims
from ..findings import WARNING, Problem
from ..phrases import PROVISION, hard_reboot
from ..register import on_compute, on_guest
from .guests import problem_of, view_of

_I440FX = re.compile(r"pc(-i440fx-.*|-\d.*)?")


@on_compute("fabric-not-ready")
def fabric_not_ready(host: ComputeHost) -> Iterator[Problem]:
    board = board_of(host.facts)
    if board is None or board.split is None:
        return
    fabric = board.fabric
    if inactive := board.inactive:
        cards = tuple(address for each in inactive for address in board.split.addresses_in(each))
        if not fabric.running:
            state = "Fabric Manager is not running"
        elif fabric.error:
            state = f"Fabric Manager does not list its partitions ({fabric.error.rstrip('.')})"
        else:
            state = f"The NVLink partition {listing(each.id for each in inactive)} is not active"
        cause = f"{state}, so CUDA fails with error 802 in a guest that starts on {listing(cards)}."
        yield Problem(FABRIC_MANAGER, cause, _mending(host, board, cards), cards=cards)
    elif fabric.mode != SHARED_MODE or not fabric.starts_at_boot:
        cause = "The partitions are active, but at the next boot Fabric Manager will not start in shared mode in time."
        yield Problem(FABRIC_MANAGER, cause, f"Run {PROVISION}.", WARNING, cards=board.addresses)


def _mending(host: ComputeHost, board: Board, cards: tuple[str, ...]) -> str:
    """A guest's driver joins the fabric only when it loads."""
    affected = board.addresses if board.fabric.active is None else cards
    running = [each for each in host.domains if each.running and set(affected) & set(each.pci_devices)]
    if not running:
        return f"Run {PROVISION}."
    return (
        f"Stop the guests on those GPUs with {_on_servers('stop', running)}. Once they are SHUTOFF, run {PROVISION}, "
        f"and then {_on_servers('start', running)}."
    )


def _on_servers(verb: str, domains: list[Domain]) -> str:
    return command("openstack", "server", verb, *(domain.uuid for domain in domains))


def partition_not_active(guest: Guest) -> Iterator[Problem]:
    """For verify, which reports by guest."""
    held = {gpu.device for gpu in guest.gpus}
    return (each for each in fabric_not_ready(guest.host) if not each.severity and held.intersection(each.cards))


@on_guest("guest-spans-partitions")
def spans_partitions(guest: Guest) -> Iterator[Problem]:
    board = board_of(guest.host.facts)
    held = board.gpus_in(guest.domain) if board else []
    if not (board and board.split and held) or board.split.is_one_partition(held):
        return
    partitions = {each.id for address in held if (each := board.split.partition_of(address))}
    cause = (
        f"Its domain {guest.domain.name} holds {listing(held)} from the NVLink partition "
        f"{listing(sorted(partitions))}, and not one whole partition. CUDA fails in the guest, or NVLink reaches "
        "another guest's GPUs."
    )
    if misclaims.is_misclaimed(guest):
        yield problem_of(guest, f"{cause} {misclaims.CAUSE}", misclaims.move_to_its_class(guest), guest.gpus)
    else:
        fix = "Replace the server with a new one of a flavor of its pool. A resize could split it again."
        yield problem_of(guest, cause, fix, guest.gpus)


@on_guest("guest-machine-type")
def wrong_machine_type(guest: Guest) -> Iterator[Problem]:
    board, machine = board_of(guest.host.facts), guest.domain.machine or ""
    if board and board.needs_q35 and board.gpus_in(guest.domain) and _I440FX.fullmatch(machine):
        fix = (
            "A server keeps its machine type. Replace the server with a new one from an image that has the property "
            "hw_machine_type=q35."
        )
        if not guest.host.cannot_set(Setting.MACHINE_TYPE):
            fix += " To make that the default, give the pool the key machine_type: q35."
        yield problem_of(
            guest,
            f"Its domain {guest.domain.name} has the machine type {machine}, which has no PCIe root ports. "
            "CUDA does not start on a B200 without one.",
            fix,
            guest.gpus,
        )


@on_guest("guest-fabric-not-ready")
def guest_fabric_not_ready(guest: Guest) -> Iterator[Problem]:
    # A canary reports as soon as it has booted, and its image needs no Fabric Manager.
    if not (view := view_of(guest)) or view.access is Access.CONSOLE:
        return
    if waiting := [gpu for gpu in view.gpus if gpu.lacks_fabric]:
        first = waiting[0]
        yield problem_of(
            guest,
            f"In the guest, the fabric of {listing(gpu.address for gpu in waiting)} has the state "
            f'"{first.fabric_state}" and the status "{first.fabric_status or "N/A"}", so CUDA fails with error 802.',
            _training(guest),
            guest.gpus,
        )


def _training(guest: Guest) -> str:
    board = board_of(guest.host.facts)
    if board and set(board.fabric.switches) <= set(guest.domain.pci_devices):
        return "In the guest, install Fabric Manager in the version of its driver, and start nvidia-fabricmanager."
    return (
        f"First clear what else the audit finds on {guest.host.name}. See that the guest's driver has the version of "
        f"the host's Fabric Manager, and run {hard_reboot(guest.server)}."
    )
