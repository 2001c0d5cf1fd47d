"""Rules that compare a domain with its server's own copy of the flavor, and a guest with its domain."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

from ....module_utils._model.guest import Access, GuestGpu, GuestView
from ....module_utils._model.hardware import NVIDIA, is_vfio_driver
from ....module_utils._model.wording import listing
from ..._fleet.fit import gpu_wants, misfits
from ..._fleet.guest import Guest, HeldGpu
from ..._fleet.unknown import Unknown
from ..._nova import features
from ..._nova.aliases import ALIAS_SPEC
from ..._nova.extra_specs import request_groups
from ..._nova.names import AttachmentType
from ..._text import command
from .. import misclaims
from ..cures import reallocate
from ..edits import set_vgpu_types
from ..findings import Problem
from ..phrases import PROVISION, hard_reboot, identity, resize
from ..register import on_guest
from .aliases import scheduling_through_placement

_CYBORG_SPEC = "accel:device_profile"


@on_guest("guest-count-mismatch")
def count_mismatch(guest: Guest) -> Iterator[Problem]:
    wants, gpus = gpu_wants(guest), guest.gpus
    asked = sum(want.count for want in wants)
    if not asked and not gpus:
        yield from _booked_without_alias(guest)
        yield from _lacking_its_accelerator(guest)
    elif len(gpus) != asked:
        _require_certain_count(guest, asked)
        yield problem_of(
            guest,
            f"Its flavor {guest.server.flavor.name} asks for {listing(wants) if wants else 'no GPU'}, and its domain "
            f"{guest.domain.name} holds {len(gpus)}{f': {describe(gpus)}' if gpus else ''}.",
            _fix_too_many(guest) if len(gpus) > asked else _fix_too_few(guest),
            gpus,
        )


def _booked_without_alias(guest: Guest) -> Iterator[Problem]:
    flavor = guest.server.flavor
    asked = {name for group in request_groups(flavor.extra_specs).values() for name in group.resources}
    if not asked:
        return
    offered = {offer.resource_class for offer in guest.host.offers.values() if offer.attachment is AttachmentType.PCI}
    if booked := sorted(asked & offered):
        yield problem_of(
            guest,
            f"Its flavor {flavor.name} books {listing(booked)} in Placement and names no alias, so Nova attached "
            f"no GPU to its domain {guest.domain.name}.",
            f"To give it a GPU, {resize(guest.server, f'a flavor with {ALIAS_SPEC} and no resources:{booked[0]}')}.",
        )


def _lacking_its_accelerator(guest: Guest) -> Iterator[Problem]:
    """Every device profile gives at least one device. A stopped server gets them back when it starts."""
    profile = guest.server.flavor.extra_specs.get(_CYBORG_SPEC)
    if profile and guest.domain.running and not (guest.domain.pci_devices or guest.domain.mdevs):
        yield problem_of(
            guest,
            f"Its flavor {guest.server.flavor.name} asks Cyborg for the profile {profile!r}, and its domain "
            f"{guest.domain.name} holds no device. Nova leaves them out when it starts guests after a host's reboot.",
            f"Run {hard_reboot(guest.server)}, which stops the guest and asks Cyborg for its devices again.",
        )


def _require_certain_count(guest: Guest, asked: int) -> None:
    """Raises where something that may or may not be a GPU could explain the difference."""
    held = {gpu.device for gpu in guest.gpus}
    if len(held) > asked:
        if _CYBORG_SPEC in guest.server.flavor.extra_specs:
            raise Unknown("Cyborg gives a server devices that its flavor does not count.")
        return
    undefined = sum(
        want.count for want in gpu_wants(guest) if want.attachment is AttachmentType.PCI and not want.aliases
    )
    others = set(guest.domain.pci_devices) - held
    gone = others.difference(guest.host.functions)
    if len(held) + len(gone) + min(undefined, len(others - gone)) >= asked:
        raise Unknown("A server holds a device that is gone or that no known alias describes, and it may be a GPU.")


def _fix_too_many(guest: Guest) -> str:
    return (
        f"Run {hard_reboot(guest.server)}, which stops the guest and rebuilds the domain from "
        f"Nova's records. If the extra GPU comes back, Nova has booked it. "
        f"{reallocate(guest.host, guest.server, status='ACTIVE')}"
    )


def _fix_too_few(guest: Guest) -> str:
    release = guest.host.release
    several = sum(want.attachment is AttachmentType.MDEV for want in guest.wants) > 1
    if several and not features.MDEVS_FROM_SEVERAL_PARENTS.is_in(release):
        return (
            f"Nova {release} attaches the mdevs of only one provider. Upgrade to Nova 33 and audit again, or "
            f"{resize(guest.server, 'a flavor of one larger vGPU')}."
        )
    return f"First clear what else the audit finds on {guest.host.name}. {reallocate(guest.host, guest.server)}"


@on_guest("guest-profile-mismatch")
def profile_mismatch(guest: Guest) -> Iterator[Problem]:
    wants = gpu_wants(guest)
    if not wants or not guest.gpus:
        return
    if wrong := misfits(guest):
        cause = (
            f"Its flavor {guest.server.flavor.name} asks for {listing(wants)}, and its domain {guest.domain.name} "
            f"holds {describe(wrong)}."
        )
        if misclaims.is_misclaimed(guest):
            yield problem_of(guest, f"{cause} {misclaims.CAUSE}", misclaims.move_to_its_class(guest), wrong)
        else:
            yield problem_of(guest, cause, _fix_wrong_kind(guest), wrong)
    elif typeless := [gpu for gpu in guest.gpus if _lacks_its_type(gpu)]:
        yield problem_of(
            guest,
            f"Its flavor {guest.server.flavor.name} asks for {listing(wants)}, and no vGPU type is set on "
            f"{listing(gpu.device for gpu in typeless)}, which its domain {guest.domain.name} holds.",
            _fix_typeless(guest, typeless),
            typeless,
        )
    elif any(want.attachment is AttachmentType.PCI and not want.aliases for want in wants):
        raise Unknown("A server's flavor names an alias that no service in view defines.")
    elif any(gpu.card is None for gpu in guest.gpus):
        raise Unknown("A server's domain names a GPU that is gone.")


def _fix_typeless(guest: Guest, gpus: Iterable[HeldGpu]) -> str:
    if guest.host.record.pools:
        return f"Run {PROVISION}."
    return f"Run {' and '.join(set_vgpu_types(guest.host, gpu.card, [gpu.device]) for gpu in gpus if gpu.card)}."


def _fix_wrong_kind(guest: Guest) -> str:
    aliases = [alias for want in gpu_wants(guest) for alias in want.aliases]
    if not guest.host.fleet.pci_in_placement and any(alias.keys() & {"resource_class", "traits"} for alias in aliases):
        return (
            f"The alias takes any device until Placement schedules them. {scheduling_through_placement(guest.host)} "
            "Then audit again: only then is it known whether the server can be shelved to get another GPU."
        )
    first = f"First make Nova's settings on {guest.host.name} agree with the types on its cards."
    return f"{first} {reallocate(guest.host, guest.server)}"


def _lacks_its_type(gpu: HeldGpu) -> bool:
    card = gpu.card
    if card is None or card.dead or not card.mechanism.makes_pci_devices:
        return False
    return gpu.device in card.vfs and all(vgpu.address != gpu.device for vgpu in card.vendor_vgpus)


@on_guest("guest-cannot-see-gpu")
def cannot_see_gpu(guest: Guest) -> Iterator[Problem]:
    if not (view := view_of(guest)):
        return
    functions, gpus = guest.host.functions, guest.gpus
    held = Counter(functions[gpu.address].pci_id for gpu in gpus if gpu.address in functions)
    seen = Counter(gpu.pci_id for gpu in view.gpus)
    # Any id will do for a device that is gone from the host, and an mdev of another vendor may show an id of its own.
    vague = (
        len(gpus) - held.total() + sum(gpu.attachment is AttachmentType.MDEV and not _is_nvidias(gpu) for gpu in gpus)
    )
    if len(view.gpus) != len(gpus) or (seen - held).total() > vague:
        # Nova's instance_name_template can put the tenant's words into a domain's name.
        search = command("grep", "-i", "vfio", f"/var/log/libvirt/qemu/{guest.domain.name}.log")
        yield problem_of(
            guest,
            f"Its domain {guest.domain.name} holds {describe(gpus)}, and the guest's PCI bus shows "
            f"{listing(f'{count} of {pci_id}' for pci_id, count in seen.items()) if seen else 'no GPU'}.",
            f"On {guest.host.name}, look for errors with {search}. Then run {hard_reboot(guest.server)}.",
            gpus,
        )


@on_guest("guest-driver-missing")
def driver_missing(guest: Guest) -> Iterator[Problem]:
    # A canary's image needs no driver.
    if not (view := view_of(guest)) or view.access is Access.CONSOLE:
        return
    if faults := {gpu: f"{gpu.address} {fault}" for gpu in view.gpus if (fault := _driver_fault(gpu, view))}:
        version = guest.host.facts.vgpu_driver
        is_nvidias = any(gpu.pci_id.startswith(NVIDIA) for gpu in faults)
        is_virtual = is_nvidias and any(gpu.vgpu_type for gpu in guest.gpus) and version
        driver = (
            f"NVIDIA's vGPU guest driver that goes with host driver {version}" if is_virtual else "the GPU's driver"
        )
        yield problem_of(
            guest,
            f"In the guest, {listing(faults.values())}.",
            f"In the guest, install {driver}, and reboot. If it is installed, `dmesg` says why it did not start.",
            guest.gpus,
        )


def _driver_fault(gpu: GuestGpu, view: GuestView) -> str | None:
    if gpu.driver is None:
        return "has no driver"
    # A guest that binds VFIO hands the GPU on, to a guest of its own.
    if not gpu.pci_id.startswith(NVIDIA) or is_vfio_driver(gpu.driver):
        return None
    if gpu.driver != "nvidia":
        return f"is bound to {gpu.driver}"
    if view.driver_error:
        return f'is bound to nvidia, but nvidia-smi says "{view.driver_error}"'
    return "is bound to nvidia, but nvidia-smi does not list it" if view.driver_version and not gpu.name else None


@on_guest("guest-unlicensed")
def unlicensed(guest: Guest) -> Iterator[Problem]:
    # A canary has no network, so it cannot get a licence.
    if not (view := view_of(guest)) or view.access is Access.CONSOLE:
        return
    if states := [f"{gpu.address} is {gpu.licence}" for gpu in view.gpus if gpu.is_unlicensed]:
        yield problem_of(
            guest,
            f"In the guest, {listing(states)}, so NVIDIA's driver will slow it down.",
            "In the guest, put a token of the licence server into /etc/nvidia/ClientConfigToken/, then run "
            "`systemctl restart nvidia-gridd`.",
            guest.gpus,
        )
    elif view.driver_version is None and any(gpu.vgpu_type and _is_nvidias(gpu) for gpu in guest.gpus):
        raise Unknown("nvidia-smi did not answer in a guest.")


def view_of(guest: Guest) -> GuestView | None:
    """None for a guest that has no GPU and was left alone."""
    view = guest.host.fleet.snapshot.guests.get(guest.server.id)
    if view is None and guest.gpus:
        raise Unknown("Guests are entered only by gpufleet.compute.verify, and only those that it is given.")
    if view and view.error:
        raise Unknown("A guest could not be entered.")
    return view


def _is_nvidias(gpu: HeldGpu) -> bool:
    return gpu.card is None or gpu.card.vendor_id == NVIDIA


def kind_of(gpu: HeldGpu) -> str:
    return gpu.vgpu_type.name if gpu.vgpu_type else gpu.card.model if gpu.card else "a missing device"


def describe(gpus: Iterable[HeldGpu]) -> str:
    return listing(f"{kind_of(gpu)} at {gpu.address or gpu.device}" for gpu in gpus)


def problem_of(guest: Guest, cause: str, fix: str, gpus: Iterable[HeldGpu] = ()) -> Problem:
    cards = tuple(sorted({gpu.card.address for gpu in gpus if gpu.card}))
    return Problem(guest.server.name, f"{identity(guest.server)} {cause}", fix, cards=cards)
