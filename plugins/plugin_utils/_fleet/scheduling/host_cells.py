"""A host's NUMA nodes as nova-compute accounts for them, and whether one takes a guest's node."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from ....module_utils._model.numa import NumaNode, cpu_set
from ..._nova.guest_topology import GuestCell, kibibytes
from ..compute_host import ComputeHost

SMALL_PAGE_KB = 4


@dataclass(kw_only=True)
class HostCell:
    id: int
    socket: int | None
    shared_cpus: int
    free_pinnable_cpus: int
    memory_mb: int
    page_mb: dict[int, float]  # the memory in pages of each size, less what is reserved
    used_page_mb: Counter[int] = field(default_factory=Counter)
    used_shared_cpus: int = 0
    # The allocation ratios. None without NUMATopologyFilter, which is what hands them to the host.
    ratios: Mapping[str, float] | None = None

    @property
    def free_mb(self) -> int:
        return self.memory_mb - self.used_page_mb.total()

    def free_in_pages(self, size: int) -> float:
        return self.page_mb.get(size, 0) - self.used_page_mb[size]

    def page_size_for(self, guest: GuestCell, wanted: int | str | None, *, may_overcommit: bool) -> int | None:
        """None where its memory does not fit. A guest that names no size may overcommit the small pages."""
        if wanted is None:
            room = self.page_mb[SMALL_PAGE_KB] if may_overcommit else self.free_in_pages(SMALL_PAGE_KB)
            return SMALL_PAGE_KB if guest.memory_mb <= room else None
        *huge, small = sorted(self.page_mb, reverse=True)
        sizes = (
            [wanted] if isinstance(wanted, int) else {"small": [small], "large": huge, "any": [*huge, small]}[wanted]
        )
        fitting = (size for size in sizes if guest.memory_mb <= self.free_in_pages(size))
        return next((size for size in fitting if guest.memory_mb * 1024 % size == 0), None)

    def has_cpus_for(self, guest: GuestCell) -> bool:
        if guest.pinned_cpus > self.free_pinnable_cpus or guest.shared_cpus > self.shared_cpus:
            return False
        if self.ratios is None or not guest.shared_cpus:
            return True
        has_cpus = self.used_shared_cpus + guest.shared_cpus <= self.shared_cpus * self.ratios.get("VCPU", 1)
        return has_cpus and self.used_page_mb.total() + guest.memory_mb <= self.memory_mb * self.ratios.get(
            "MEMORY_MB", 1
        )

    def take(self, guest: GuestCell, page_size: int) -> None:
        self.free_pinnable_cpus -= guest.pinned_cpus
        self.used_shared_cpus += guest.shared_cpus
        self.used_page_mb[page_size] += guest.memory_mb


def cells_of(host: ComputeHost, *, has_filter: bool, when_empty: bool) -> list[HostCell]:
    options = host.service.scheduling or {}
    domains = () if when_empty else host.domains
    cells = []
    for node in host.facts.numa_nodes:
        shared, pinnable = _cpus_for_guests(node, options)
        cell = HostCell(
            id=node.id,
            socket=node.socket,
            shared_cpus=len(shared),
            free_pinnable_cpus=len(pinnable),
            memory_mb=node.memory_mb,
            page_mb=_memory_by_page_size(node, options),
            ratios=host.root.allocation_ratios if has_filter else None,
        )
        for domain in domains:
            pinned = len(pinnable.intersection(domain.pinned_cpus))
            for own in (each for each in domain.cells if each.node == node.id):
                cell.take(GuestCell(max(own.vcpus - pinned, 0), pinned, own.memory_mb), own.page_kb or SMALL_PAGE_KB)
        cells.append(cell)
    return cells


def _cpus_for_guests(node: NumaNode, options: Mapping[str, str]) -> tuple[frozenset[int], frozenset[int]]:
    """The shared ones and those for pinning. Without the two newer options, the same CPUs serve for both."""
    own = cpu_set(node.cpus)
    dedicated, shared, older = (options.get(name) for name in ("cpu_dedicated_set", "cpu_shared_set", "vcpu_pin_set"))
    if dedicated:
        return own & cpu_set(older or shared or ""), own & cpu_set(dedicated)
    if shared and not older:
        return own & cpu_set(shared), frozenset()
    both = own & cpu_set(older) if older else own
    return both, both


def _memory_by_page_size(node: NumaNode, options: Mapping[str, str]) -> dict[int, float]:
    found = {int(size): count * int(size) / 1024 for size, count in node.huge_pages.items() if size.isdecimal()}
    found = {size: memory for size, memory in found.items() if size > SMALL_PAGE_KB}
    found[SMALL_PAGE_KB] = node.memory_mb - sum(found.values())
    for size, count in dict(_reserved_pages(node, options)).items():
        if size in found:
            found[size] -= size * count / 1024
    return found


def _reserved_pages(node: NumaNode, options: Mapping[str, str]) -> Iterator[tuple[int, int]]:
    """From lines such as node:0,size:2048,count:64."""
    for line in options.get("reserved_huge_pages", "").replace(" ", "").splitlines():
        entry = dict(part.partition(":")[::2] for part in line.split(","))
        size = kibibytes(entry.get("size", ""))
        if size and entry.get("node") == str(node.id) and entry.get("count", "").isdecimal():
            yield size, int(entry["count"])
