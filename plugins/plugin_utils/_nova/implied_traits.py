"""The traits that Nova adds to a request because of an extra spec or an image's property."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ...module_utils._model.cloud import Flavor
from ...module_utils._model.release import Release
from .address_space import PASSTHROUGH_TRAIT
from .guest_topology import Properties, asked

# Each has a spec's name after hw:, its value, the trait, whether that is required or forbidden, and the first release.
_BY_SPEC = (
    ("cpu_thread_policy", "require", "HW_CPU_HYPERTHREADING", True, 20),
    ("cpu_thread_policy", "isolate", "HW_CPU_HYPERTHREADING", False, 20),
    ("tpm_version", "1.2", "COMPUTE_SECURITY_TPM_1_2", True, 22),
    ("tpm_version", "2.0", "COMPUTE_SECURITY_TPM_2_0", True, 22),
    ("pci_numa_affinity_policy", "socket", "COMPUTE_SOCKET_PCI_NUMA_AFFINITY", True, 23),
    ("maxphysaddr_mode", "passthrough", PASSTHROUGH_TRAIT, True, 29),
    ("maxphysaddr_mode", "emulate", "COMPUTE_ADDRESS_SPACE_EMULATED", True, 29),
)
_SECURE_BOOT_SINCE = 23


@dataclass(frozen=True)
class ImpliedTrait:
    name: str
    is_required: bool  # and otherwise forbidden
    origin: str


def implied_traits(flavor: Flavor, image: Properties, release: Release) -> Iterator[ImpliedTrait]:
    for spec, value, trait, is_required, since in _BY_SPEC:
        if release.major >= since and asked(spec, flavor, image) == value:
            yield ImpliedTrait(trait, is_required, f"hw:{spec}={value}")
    secure_boot = flavor.extra_specs.get("os:secure_boot") or image.get("os_secure_boot")
    if secure_boot == "required" and release.major >= _SECURE_BOOT_SINCE:
        yield ImpliedTrait("COMPUTE_SECURITY_UEFI_SECURE_BOOT", True, "os:secure_boot=required")


def traits_of_image(image: Properties) -> set[str]:
    return {
        key.removeprefix("trait:") for key, value in image.items() if key.startswith("trait:") and value == "required"
    }
