"""The CPUs and the memory that every simulated host has. Its kernel and its hypervisor both show them."""

NODES, CORES, THREADS = 2, 16, 2  # the cores are those of one node, and all nodes are on one socket
NODE_KB = 2**29
PAGE_SIZES_KB = {"2M": 2**11, "1G": 2**20}


def cpu_list(node: int) -> str:
    return f"{node * CORES * THREADS}-{(node + 1) * CORES * THREADS - 1}"
