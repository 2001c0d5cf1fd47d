"""Seeded sites, flavors and aggregates, and why real Placement and Nova refuse a boot among them."""

import re

PROJECT = "research"
POOLS = [{"name": "whole", "profile": "passthrough", "cards": "TITAN X"}, {"name": "mdev", "profile": "V100-8Q"}]
CLASSES = {"whole": "CUSTOM_GPU_WHOLE", "mdev": "CUSTOM_GPU_MDEV"}
COMPUTES = ("gpu1", "gpu2")
TRAIT = "CUSTOM_FAST"

_CONTROLLER = """
[filter_scheduler]
enabled_filters = ComputeFilter,PciPassthroughFilter,AggregateInstanceExtraSpecsFilter,AggregateMultiTenancyIsolation,NUMATopologyFilter
[scheduler]
enable_isolated_aggregate_filtering = true
"""  # noqa: E501
_CPU_SETS = (
    "cpu_dedicated_set = 4-15,36-43\ncpu_shared_set = 0-3,32-35",
    "cpu_dedicated_set = 8-15,^9\ncpu_shared_set = 0-7,32-39",
    "cpu_shared_set = 0-7,32-35",
    "",
)


def site_of(random):
    def host():
        reserved = random.choice(["", "reserved_huge_pages = node:0,size:1GB,count:8\n"])
        cards = [
            {"model": "titan-x", "address": f"0000:0{bus}:00.0", "numa_node": random.randrange(2)}
            for bus in range(4, 4 + random.randint(2, 3))
        ]
        return {
            "cards": [*cards, {"model": "v100", "address": "0000:3b:00.0"}],
            "huge_pages": {
                "1G": [random.choice([0, 16, 32]) + 8 * bool(reserved), random.choice([0, 16, 32])],
                "2M": [8192, 0],
            },
            "nova_conf": f"[DEFAULT]\ncpu_allocation_ratio = {random.choice([1, 2])}\n{reserved}"
            f"[compute]\n{random.choice(_CPU_SETS)}",
        }

    return {"hosts": {"ctl1": {"controller": True, "nova_conf": _CONTROLLER}, **{name: host() for name in COMPUTES}}}


def flavor_of(random):
    """Returns its size, its extra specs, its pool and its number of GPUs."""
    pool = random.choice(["whole", "whole", "whole", "mdev"])
    count = random.choice([1, 1, 2])
    specs = {"pci_passthrough:alias": f"whole:{count}"} if pool == "whole" else {f"resources:{CLASSES[pool]}": count}
    for key, values, chance in (
        ("hw:cpu_policy", ["dedicated"], 0.35),
        ("hw:mem_page_size", ["1GB", "large", "2MB", "small"], 0.4),
        ("hw:numa_nodes", [1, 2], 0.3),
        ("hw:pci_numa_affinity_policy", ["required", "preferred", "socket", "legacy"], 0.4),
        ("aggregate_instance_extra_specs:tier", ["gold", "<or> gold <or> iron", "s!= gold"], 0.15),
        (f"trait:{TRAIT}", ["required", "forbidden"], 0.15),
    ):
        if random.random() < chance:
            specs[key] = random.choice(values)
    gigabytes = random.choice([8, 16, 16, 32] if "hw:mem_page_size" in specs else [16, 16, 400, 600])
    size = {"vcpus": random.choice([2, 4, 6, 8]), "ram": gigabytes * 1024, "disk": random.choice([10, 10, 10, 2500])}
    return size, {key: str(value) for key, value in specs.items()}, pool, count


def metadata_of(random, project_id):
    """For an aggregate of one host."""
    return random.choice(
        [
            *({}, {"tier": "gold"}, {"tier": "gold"}, {"tier": "iron, tin"}, {"tier": "gold"}),
            *({"filter_tenant_id": project_id}, {"filter_tenant_id2": "another"}, {f"trait:{TRAIT}": "required"}),
        ]
    )


def causes_of_refusal(site, size, specs, pool, count):
    """Placement is asked for one more part at a time. If hosts remain, the scheduler's log names the filter."""

    def hosts(query):
        answer = site.cloud.placement.get(f"/allocation_candidates?{query}", microversion="1.39").json()
        names = {each.id: each.name for each in site.cloud.placement.resource_providers()}
        return {names[each["root_provider_uuid"]].partition(".")[0] for each in answer["provider_summaries"].values()}

    def with_gpus():
        if pool == "mdev":
            return hosts(f"resources={CLASSES[pool]}:{count}")
        cards = {name: len(site.spec.hosts[name].cards) - 1 for name in COMPUTES}
        held = {name: sum(not gpu.uuid for each in site.host(name).domains() for gpu in each.gpus) for name in COMPUTES}
        return {name for name in COMPUTES if cards[name] - held[name] >= count}

    def with_cpus():
        shared = hosts(f"resources=VCPU:{size['vcpus']}")
        if "hw:cpu_policy" not in specs:
            return shared
        dedicating = {name for name in COMPUTES if "cpu_dedicated_set" in site.spec.hosts[name].nova_conf}
        return hosts(f"resources=PCPU:{size['vcpus']}") | (shared - dedicating)

    trait = {"required": TRAIT, "forbidden": f"!{TRAIT}"}.get(specs.get(f"trait:{TRAIT}"))
    left = set(COMPUTES)
    for causes, find in (
        ({"pool-full", "no-gpu"}, with_gpus),
        ({"host-disabled"}, lambda: hosts("resources=MEMORY_MB:1&root_required=!COMPUTE_STATUS_DISABLED")),
        ({"cpu"}, with_cpus),
        ({"ram"}, lambda: hosts(f"resources=MEMORY_MB:{size['ram']}")),
        ({"disk"}, lambda: hosts(f"resources=DISK_GB:{size['disk']}")),
        ({"trait"}, lambda: hosts(f"resources=MEMORY_MB:1&root_required={trait}") if trait else left),
    ):
        if not (left := left & find()):
            return causes
    log = site.host("ctl1").read("/var/log/nova/nova-scheduler.log")
    last = re.findall(r"Filter (\w+) returned 0 hosts|Got no allocation candidates", log)[-1]
    return {"numa", "huge-pages"} if last == "NUMATopologyFilter" else {"aggregate"}
