"""Rules about hosts and their cards."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils._host.nvidia import DRIVER as NVIDIA_DRIVER
from ...module_utils._model.errors import GpuError
from ...module_utils._model.hardware import NVIDIA, Card, Function, LibvirtState, Mechanism, is_vfio_driver
from ...module_utils._model.nova import Service
from ...module_utils._model.wording import listing
from ...module_utils._nova_conf import options
from .._nova.aliases import alias_matches
from .._nova.device_spec import valid_specs
from .._nova.extra_specs import alias_counts
from .._nova.names import Route, provider_device
from .._plan.quarantine import cards_named
from .context.compute import Compute
from .context.fleet import Fleet
from .context.host import Host
from .findings import ERROR, WARNING, Problem, Unknown
from .phrases import REPAIR, command, model_name, parents_setting, place, rebind, restart, setting, some, typed
from .rules import on_compute, on_fleet, on_host

_ON_VFS = (Mechanism.SRIOV_MDEV, Mechanism.VENDOR_VFIO)


@on_host("host-unreachable")
def unreachable(host: Host) -> Iterator[Problem]:
    if host.record.error:
        yield Problem(
            host.name,
            f"It could not be read: {host.record.error}",
            f"Make {command('ansible', host.name, '--become', '-m', 'ping')} work, "
            "or take the host out of the inventory.",
        )


@on_compute("host-unreachable")
def unseen(host: Compute) -> Iterator[Problem]:
    """With neither its settings nor its domains, next to nothing is checked."""
    if host.record.error:
        return
    libvirt, config = host.facts.libvirt, host.nova.config(Service.COMPUTE)
    if libvirt.state is LibvirtState.UNREACHABLE and config and config.error:
        yield Problem(
            host.name,
            f"Neither Nova's settings ({config.error}) nor its domains ({libvirt.error}) could be read.",
            "Start libvirt or set gpu_libvirt_uri, and check gpu_nova_config_files and that the run becomes root.",
        )


@on_fleet("host-unreachable")
def outside_the_inventory(fleet: Fleet) -> Iterator[Problem]:
    """Nothing is wrong with such a host, but the report must not pass for one of the whole cloud."""
    if len(fleet.seen_computes) == len(fleet.computes):
        roots = {provider.root_uuid for provider in fleet.providers_elsewhere if provider_device(provider)}
        if names := sorted(fleet.cloud.roots[uuid].name for uuid in roots if uuid in fleet.cloud.roots):
            raise Unknown(f"Placement also has devices on {some(names)}, which the inventory's compute hosts lack.")
    yield from ()


@on_compute("card-dead")
def dead(host: Compute) -> Iterator[Problem]:
    for card in (card for card in host.facts.cards if card.dead):
        users = host.facts.users_of(*card.addresses, *(mdev.uuid for mdev in card.mdevs))
        offered = _is_schedulable(host, card)
        effects = ["Nova keeps choosing it"] * offered + [f"it is held by {listing(users)}"] * bool(users)
        device = f"/sys/bus/pci/devices/{card.address}"
        steps = ". ".join(_withdrawal(host, card)) if offered and host.has_settings else ""
        yield Problem(
            card.address,
            f"The config space of this {model_name(card)} reads all ff, so it has fallen off the bus"
            f"{''.join(f'; {effect}' for effect in effects)}.",
            f"{'Move or delete its guests. ' * bool(users)}"
            f"Run `echo 1 > {device}/remove; echo 1 > /sys/bus/pci/rescan`, and power-cycle the host if it stays dead."
            f"{f' Until it is back, keep Nova off it with {REPAIR}.' * offered}"
            f"{f' Or by hand: {steps}, then {restart(host.service)}.' if steps else ''}",
            ERROR if effects else WARNING,
            cards=(card.address,),
        )


@on_compute("card-quarantined")
def quarantined(host: Compute) -> Iterator[Problem]:
    reasons = {record.address: record.reason for record in host.facts.quarantine}
    for address, reason in reasons.items():
        playbook = ("ansible-playbook", "gpufleet.compute.reinstate")
        reinstate = command(*playbook, "--limit", host.name, "-e", f"gpu_reinstate={address}")
        fix = f"Once it is replaced and out of gpu_quarantine, run {reinstate}."
        yield Problem(address, f"It is kept out of scheduling, because {reason}.", fix, cards=(address,))
    try:
        named = cards_named(host.facts, host.record.quarantine, "gpu_quarantine")
    except GpuError as error:
        raise Unknown(str(error)) from error
    for address in (address for address in named if address not in reasons):
        cause = "gpu_quarantine names it, and no run has taken it out of scheduling yet."
        yield Problem(address, cause, f"Run {REPAIR}.", cards=(address,))


def _withdrawal(host: Compute, card: Card) -> Iterator[str]:
    """The edits that leave Nova every offer but those on dead cards."""
    own = host.offers_on(card)
    kept = [each for each in host.all_offers if not ((other := host.card_at(each.address)) and other.dead)]
    for mdev_type in dict.fromkeys(offer.mdev_type for offer in own if offer.mdev_type):
        parents = [offer.address for offer in kept if offer.mdev_type == mdev_type]
        line = typed(host.service, options.ENABLED_MDEV_TYPES)
        yield parents_setting(host, mdev_type, parents) if parents else f"Take {mdev_type} out of {line.name}"
    for text in host.settings.device_specs:
        specs = valid_specs([text])
        if any(offer.spec in specs for offer in own):
            line = typed(host.service, options.DEVICE_SPEC, text)
            entries = [
                {**each.spec.entry, "address": each.address} for each in kept if each.spec and each.spec in specs
            ]
            replacement = setting(host, options.DEVICE_SPEC, entries)
            yield f"Replace the line {place(line)} with {replacement}" if entries else f"Remove the line {place(line)}"


def _is_schedulable(host: Compute, card: Card) -> bool:
    """Taken to be so where Nova's settings are not known."""
    if not host.has_settings:
        return True
    supplies = [supply for supply in host.supplies if supply.card is card]
    return any(supply.offers if supply.advertised is None else supply.advertised for supply in supplies)


@on_compute("iommu-off")
def iommu_off(host: Compute) -> Iterator[Problem]:
    # An mdev on a PF is isolated by its driver.
    cards = [card for card in host.offered_cards if card.mechanism is not Mechanism.PF_MDEV or _is_whole(host, card)]
    iommu = host.facts.iommu
    if bare := tuple(card.address for card in cards if card.iommu_group is None):
        yield Problem(
            host.name,
            f"There is no IOMMU group for {some(bare)}, so VFIO cannot give them to a guest.",
            "Turn on VT-d or AMD-Vi in the firmware, add `intel_iommu=on iommu=pt` to the kernel's command line "
            "(AMD needs only `iommu=pt`), and reboot.",
            cards=bare,
        )
    elif cards and iommu.interrupts_isolated is False:
        unsafe = iommu.allow_unsafe_interrupts
        effect = "a guest could inject interrupts into the host" if unsafe else "VFIO refuses to start a guest"
        yield Problem(
            host.name,
            f"Interrupts are not remapped, so {effect}.",
            "Turn on interrupt remapping and x2APIC in the firmware, take any `intremap=off` from the kernel's "
            "command line, and reboot.",
            WARNING if unsafe else ERROR,
            cards=tuple(card.address for card in cards),
        )


def _is_whole(host: Compute, card: Card) -> bool:
    return (Route.PCI, card.address) in host.offers


@on_compute("iommu-group-not-viable")
def group_not_viable(host: Compute) -> Iterator[Problem]:
    for card in (card for card in host.offered_cards if _is_whole(host, card)):
        members = (host.functions[address] for address in card.group_members if address in host.functions)
        if rivals := _rivals(host, card):
            yield Problem(
                card.address,
                f"It shares its IOMMU group {card.iommu_group} with {listing(rivals)}, and only one guest can own a "
                "group. A second one fails to boot.",
                "Turn on ACS in the firmware, or move it to another slot. Until then, offer one card of the group and "
                "keep the others on vfio-pci.",
                cards=(card.address,),
            )
        elif blockers := [each for each in members if each.blocks_group and not _goes_along(host, card, each)]:
            yield Problem(
                card.address,
                f"Its IOMMU group {card.iommu_group} also holds "
                f"{listing(f'{each.address} on {each.driver}' for each in blockers)}, so QEMU cannot open it.",
                f"Run {listing(rebind(each.address, 'vfio-pci', each.driver) for each in blockers)}. "
                "If the host needs that device, move the card to another slot instead.",
                cards=(card.address,),
            )


def _rivals(host: Compute, card: Card) -> list[str]:
    """The cards of its group that another guest could get. The first of a group counts as the one that is usable."""
    earlier = (
        each for each in host.offered_cards if each.address in card.group_members and each.address < card.address
    )
    return [each.address for each in earlier if _is_whole(host, each) and not _are_taken_together(host, card, each)]


def _are_taken_together(host: Compute, *cards: Card) -> bool:
    """Nova knows nothing of groups, so only a request for all that the host has is sure to get them all."""
    addresses = {card.address for card in cards}
    for flavor in host.fleet.gpu_flavors:
        possible, certain = set(), set()
        for want in host.fleet.wants(flavor):
            fitting = {offer.address for offer in host.offers.values() if host.satisfies(want, offer)}
            possible |= fitting
            certain |= fitting if want.count >= len(fitting) else set()
        if addresses & possible and not addresses <= certain:
            return False
    return True


def _goes_along(host: Compute, card: Card, member: Function) -> bool:
    """Whether every flavor for the card asks for this member too, so that libvirt takes it off its driver."""
    offer = next((offer for offer in host.all_offers if offer.address == member.address), None)
    if offer is None or offer.flag("managed") is False:
        return False
    if other := host.facts.card(member.address):
        return _are_taken_together(host, card, other)
    fleet, own = host.fleet, host.offers[Route.PCI, card.address]
    for flavor in fleet.gpu_flavors:
        aliases = [alias for name, _ in alias_counts(flavor.extra_specs) for alias in fleet.aliases.get(name, ())]
        takes_card = any(host.satisfies(want, own) for want in fleet.wants(flavor))
        if takes_card and not any(alias_matches(alias, member, offer) for alias in aliases):
            return False
    return True


@on_compute("card-holds-console")
def holds_console(host: Compute) -> Iterator[Problem]:
    for card in host.offered_cards:
        if card.holds_console and _is_whole(host, card):
            yield Problem(
                card.address,
                "It is the boot display and the host's framebuffer sits in its memory, so VFIO cannot map it.",
                "Make the onboard display the primary one in the firmware, or add `initcall_blacklist=sysfb_init "
                "video=efifb:off` to the kernel's command line. Then reboot.",
                cards=(card.address,),
            )


@on_compute("card-driver-wrong")
def driver_wrong(host: Compute) -> Iterator[Problem]:
    for card in (card for card in host.offered_cards if not card.dead):
        yield from _whole_card_driver(host, card) if _is_whole(host, card) else _vgpu_driver(host, card)


def _whole_card_driver(host: Compute, card: Card) -> Iterator[Problem]:
    if is_vfio_driver(card.driver) or len(host.offers_on(card)) > 1:
        return
    users = [str(process) for process in host.facts.processes if card.address in process.devices]
    if host.offers[Route.PCI, card.address].flag("managed") is False:
        effect, severity = "its device_spec tells libvirt not to rebind it", ERROR
    elif card.driver in (None, "pci-stub"):
        return
    elif card.vfs or users:
        effect, severity = f"it cannot be unbound because of {listing(users) if users else 'its VFs'}", ERROR
    else:
        effect, severity = "each boot has to unbind it, which hangs if anything has it open", WARNING
    yield Problem(
        card.address,
        f"It is offered whole, but is on {card.driver or 'no driver'}, and {effect}.",
        f"With no VFs on and nothing using it, run {rebind(card.address, 'vfio-pci', card.driver)}.",
        severity,
        cards=(card.address,),
    )


def _vgpu_driver(host: Compute, card: Card) -> Iterator[Problem]:
    if card.vendor_id != NVIDIA:
        return
    offered = (host.functions.get(offer.address) for offer in host.offers_on(card))
    rebound = [vf.address for vf in offered if vf and vf.physfn and vf.driver != NVIDIA_DRIVER]
    tool = "/usr/lib/nvidia/sriov-manage"
    enable = f"`{tool} -e {card.address}`, then " if card.total_vfs else ""
    if card.mechanism is Mechanism.NONE and card.driver != NVIDIA_DRIVER:
        cause = f"It is on {card.driver or 'no driver'}, which offers no vGPUs."
        fix = f"Run {rebind(card.address, NVIDIA_DRIVER, card.driver)}, then {enable}{restart(host.service)}."
    elif card.mechanism is Mechanism.NONE and not host.facts.vgpu_driver:
        cause = "It is on NVIDIA's driver, but not on the vGPU host driver: nvidia_vgpu_vfio is not loaded."
        fix = "Run `modprobe nvidia_vgpu_vfio`. If there is no such module, install the vGPU host driver and reboot."
    elif card.mechanism is Mechanism.NONE:
        cause = "The vGPU host driver has registered no types for it."
        fix = f"Run `systemctl restart nvidia-vgpud nvidia-vgpu-mgr`, then {enable}{restart(host.service)}."
    elif rebound and card.mechanism in _ON_VFS:
        cause = f"Its VFs {some(rebound)} have left NVIDIA's driver, which breaks their vGPUs."
        fix = f"Once no guest has the card, run `{tool} -d {card.address}; {tool} -e {card.address}`."
    else:
        return
    yield Problem(card.address, cause, fix, cards=(card.address,))
