"""The CPUs and NUMA nodes that a flavor and an image ask for together."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from ...module_utils._model.cloud import Flavor
from ...module_utils._model.errors import GpuError
from ...module_utils._model.numa import cpu_set

Properties = Mapping[str, str]  # of an image

_KIB = {"K": 1, "M": 2**10, "G": 2**20}
_MOST_NODES = 64


class InvalidRequestError(GpuError):
    """Nova's API refuses the flavor, alone or with that image."""


@dataclass(frozen=True)
class GuestCell:
    shared_cpus: int
    pinned_cpus: int
    memory_mb: int


@dataclass(frozen=True)
class GuestTopology:
    cells: tuple[GuestCell, ...]
    page_size: int | str | None  # in KiB, or small, large or any

    @property
    def is_pinned(self) -> bool:
        return any(cell.pinned_cpus for cell in self.cells)


def asked(name: str, flavor: Flavor, image: Properties) -> str | None:
    """The extra spec hw:NAME, or else the image's hw_NAME."""
    return flavor.extra_specs.get(f"hw:{name}") or image.get(f"hw_{name}") or None


def pinned_vcpus(flavor: Flavor, image: Properties) -> frozenset[int]:
    """The numbers of the guest's CPUs that get one of the host's for themselves."""
    policy, specs, every = asked("cpu_policy", flavor, image), flavor.extra_specs, range(flavor.vcpus)
    if policy == "mixed":
        mask = specs.get("hw:cpu_dedicated_mask") or specs.get("hw:cpu_realtime_mask", "")
        return cpu_set(f"0-{flavor.vcpus - 1},{mask}" if mask.strip().startswith("^") else mask).intersection(every)
    return frozenset(every if policy == "dedicated" or specs.get("resources:PCPU", "0") != "0" else ())


def isolates_emulator(flavor: Flavor) -> bool:
    return flavor.extra_specs.get("hw:emulator_threads_policy") == "isolate"


def topology_of(flavor: Flavor, image: Properties) -> GuestTopology | None:
    """None for a guest that floats over the whole host."""
    if flavor.extra_specs.get("hw:cpu_policy") == "shared" and image.get("hw_cpu_policy") in ("dedicated", "mixed"):
        raise InvalidRequestError("The image asks for pinned CPUs, which hw:cpu_policy=shared forbids.")
    pinned, page_size = pinned_vcpus(flavor, image), _page_size(flavor, image)
    nodes = asked("numa_nodes", flavor, image)
    if not (nodes or pinned or page_size):
        return None
    if nodes and not (nodes.isdecimal() and 0 < int(nodes) <= _MOST_NODES):
        raise InvalidRequestError(f"hw:numa_nodes={nodes} is no number of nodes.")
    cells = []
    for number, (vcpus, memory_mb) in enumerate(_shares(flavor, image, int(nodes or 1))):
        extra = 1 if number == 0 and pinned and isolates_emulator(flavor) else 0
        cells.append(GuestCell(len(vcpus - pinned), len(vcpus & pinned) + extra, memory_mb))
    return GuestTopology(tuple(cells), page_size)


def kibibytes(text: str) -> int | None:
    """For a size such as 2048, 2MB or 1GB."""
    match = re.fullmatch(r"([0-9]{1,9})(?:([KMG])i?B)?", text.strip())
    return int(match[1]) * _KIB[match[2] or "K"] if match else None


def _page_size(flavor: Flavor, image: Properties) -> int | str | None:
    own, wish = flavor.extra_specs.get("hw:mem_page_size"), image.get("hw_mem_page_size")
    if wish and own not in ("any", "large"):
        raise InvalidRequestError("The image has hw_mem_page_size, which needs hw:mem_page_size=large or any.")
    chosen = wish or own
    if not chosen or chosen in ("small", "large", "any"):
        return chosen or None
    if size := kibibytes(chosen):
        return size
    raise InvalidRequestError(f"hw:mem_page_size={chosen} is no size of a page.")


def _shares(flavor: Flavor, image: Properties, nodes: int) -> list[tuple[frozenset[int], int]]:
    """The vCPUs and the RAM of each node."""
    typed = [(asked(f"numa_cpus.{n}", flavor, image), asked(f"numa_mem.{n}", flavor, image)) for n in range(nodes)]
    if any(map(any, typed)):
        if not all(cpus and (memory or "").isdecimal() for cpus, memory in typed):
            raise InvalidRequestError("hw:numa_cpus and hw:numa_mem must both be given for every node.")
        return [(cpu_set(str(cpus)), int(str(memory))) for cpus, memory in typed]
    if flavor.vcpus % nodes or flavor.ram % nodes:
        raise InvalidRequestError(f"{flavor.vcpus} vCPUs and {flavor.ram} MB do not divide evenly over {nodes} nodes.")
    each = flavor.vcpus // nodes
    return [(frozenset(range(number * each, (number + 1) * each)), flavor.ram // nodes) for number in range(nodes)]
