"""Whether a host would come back from a reboot with its GPUs, and which driver it gets first."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils._host.driver import is_installed
from ...module_utils._model.hardware import NVIDIA, HostFacts
from ...module_utils._model.layout import Use
from .._config.host_options import Driver
from .._plan.host.preparation import lost_at_reboot


def driver_for(facts: HostFacts, supplied: Driver | None) -> Driver | None:
    """A host whose cards are all passed through has no use for it."""
    saved = facts.saved_layout.cards if facts.saved_layout else ()
    has_pool = any(card.use is Use.VGPU and (card.pci_id or "").startswith(NVIDIA) for card in saved)
    return supplied if facts.vgpu_driver or has_pool else None


def must_install(facts: HostFacts, driver: Driver | None) -> bool:
    if driver is None:
        return False
    kernel = facts.kernel
    is_unsigned = bool(kernel and kernel.secure_boot and kernel.next and not kernel.next.is_driver_signed)
    return not is_installed(facts, driver.version) or (is_unsigned and bool(driver.signing_key))


def obstacles_to_reboot(facts: HostFacts, *, driver_comes: bool) -> Iterator[str]:
    """A driver that is still to be installed has a check of its own."""
    for card in facts.cards:
        if lost_at_reboot(facts, card):
            yield (
                f"Nothing would bring back the VFs or vGPUs of {card.address} after a reboot. "
                "Put the card in a pool, and provision it first."
            )
    kernel = facts.kernel
    if driver_comes or not (kernel and kernel.next):
        return
    release, version = kernel.next.release, kernel.installed_vgpu_driver
    if kernel.next.vgpu_driver != version:
        yield (
            f"The host boots the kernel {release} next, which lacks NVIDIA's driver {version}. "
            f"Run `dkms autoinstall -k {release}`, or install the driver for that kernel."
        )
    elif kernel.secure_boot and not kernel.next.is_driver_signed:
        yield (
            f"Secure Boot is on, and NVIDIA's modules for the kernel {release} are not signed. "
            "Set gpu_host_driver, gpu_host_driver_signing_key and gpu_host_driver_signing_cert."
        )
