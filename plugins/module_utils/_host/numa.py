"""The host's NUMA nodes, with their CPUs, memory and huge pages."""

from __future__ import annotations

import re
from pathlib import Path

from .._model.numa import NumaNode, cpu_set
from . import sysfs

_NODES = Path("/sys/devices/system/node")


def read_nodes() -> tuple[NumaNode, ...]:
    names = (re.fullmatch(r"node([0-9]+)", name) for name in sysfs.names_in(_NODES))
    nodes = (_read_node(number) for number in sorted(int(name[1]) for name in names if name))
    return tuple(node for node in nodes if node.memory_mb)


def _read_node(number: int) -> NumaNode:
    folder = _NODES / f"node{number}"
    cpus = sysfs.read(folder / "cpulist") or ""
    total = re.search(r"MemTotal: +([0-9]{1,15}) kB", sysfs.read(folder / "meminfo") or "")
    sizes = (re.fullmatch(r"hugepages-([0-9]+)kB", name) for name in sysfs.names_in(folder / "hugepages"))
    pages = {size[1]: sysfs.read_number(folder / "hugepages" / size[0] / "nr_hugepages") or 0 for size in sizes if size}
    return NumaNode(
        id=number,
        cpus=cpus,
        socket=sysfs.read_number(folder / f"cpu{min(cpu_set(cpus), default=0)}/topology/physical_package_id"),
        memory_mb=int(total[1]) // 1024 if total else 0,
        huge_pages=pages,
    )
