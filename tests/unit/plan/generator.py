"""Fleets and declarations drawn from a seed. Most pools suit a card of the fleet, and some ask for too much."""

import random

from unit.plan.cards import Gpu
from unit.plan.world import Host, World, flavor, lines

from ansible_collections.gpufleet.compute.plugins.module_utils._model.hardware import Function
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import Settings

VERSIONS = ("22.2.0", "22.4.0", "23.2.2", "24.2.1", "26.3.0", "27.5.1", "29.4.0", "30.2.0", "31.0.0", "31.3.1")
VERSIONS += ("32.0.0", "33.0.0", *["34.0.0"] * 4)
MODELS = ("titan", "t4", "v100", "v100d", "a100", "a100", "a40", "ada", "h100", "flex")
SLOTS = ("0000:04:00.0", "0000:41:00.0", "0000:c1:00.0", "0004:af:00.0")
NIC = Function("0000:5e:00.0", "15b3", "1017", "020000", "mlx5_core", 94)
NIC_SPEC = {"address": NIC.address, "physical_network": "physnet1"}
OPTIONS = {
    "max_cards": (1, 2),
    "where": ("numa_node == `0`",),
    "traits": (["CUSTOM_FAST"], ["HW_GPU_API_VULKAN", "custom_big"]),
    "resource_class": ("VGPU", "PGPU", "CUSTOM_MINE"),
    "numa_policy": ("required", "preferred", "socket"),
    "live_migratable": (True, False),
    "one_time_use": (True,),
}


class Generator(random.Random):
    def world(self):
        version, models = self.choice(VERSIONS), self.choices(MODELS, k=2)
        return World(**{f"gpu{n}": self._host(version, models) for n in range(1, self.randint(1, 2) + 1)})

    def pools(self, world, former=()):
        """Those of the `former` pools that do not come again are declared absent."""
        gpus = {gpu.model: gpu for host in world.hosts.values() for gpu in host.gpus}
        pools = [pool for gpu in gpus.values() for pool in self._pools_for(gpu)]
        names = {pool["name"] for pool in pools}
        return [*pools, *(pool | {"state": "absent"} for pool in former if pool["name"] not in names)]

    def _chance(self, percent):
        return self.randrange(100) < percent

    def _host(self, version, models):
        gpus = [self._gpu(self.choice(models), address) for address in sorted(self.sample(SLOTS, self.randint(1, 3)))]
        found = [NIC_SPEC] * self._chance(30)
        if self._chance(20):
            found.append(self.choice([{"address": gpus[0].address}, {"vendor_id": gpus[0].pci_id[:4]}]))
        version = self.choice(VERSIONS) if self._chance(10) else version
        return Host(gpus, Settings(device_specs=lines(*found)), version, [NIC])

    def _gpu(self, model, address):
        gpu = Gpu(model, address, vendor_vfio=model == "ada" or (model in ("a100", "a40") and self._chance(10)))
        if self._chance(15):
            gpu.driver = "vfio-pci"
        elif model in ("a100", "a40", "ada", "flex") and self._chance(50):
            gpu.vf_count = gpu.total_vfs
        return gpu

    def _pools_for(self, gpu):
        if gpu.model == "flex" and self._chance(80):
            return [self._pool(gpu, "sriov", **self.choice([{}, {"per_card": self.choice([1, 4, 31, 32])}]))]
        if not gpu.types or self._chance(15):
            return [self._pool(gpu, "passthrough")]
        first, can_share = self.choice(gpu.types), gpu.model in ("a100", "a40") and not gpu.vendor_vfio
        if self._chance(50 if can_share else 92):
            count = {"per_card": self.randint(1, first.capacity + 1)} if self._chance(25) else {}
            return [self._pool(gpu, self.choice([first.name, first.id, first.name.split()[1].lower()]), **count)]
        second = self.choice([kind for kind in gpu.types if kind.mig_backed == first.mig_backed or self._chance(5)])
        return [
            self._pool(gpu, kind.name, suffix, per_card=self.randint(1, max(kind.capacity // 3, 1)))
            for kind, suffix in ((first, ""), (second, "-b"))
        ]

    def _pool(self, gpu, profile, suffix="", **keys):
        name = gpu.model + suffix + self.choice(["", "", ".new"])
        keys |= {key: self.choice(values) for key, values in OPTIONS.items() if self._chance(5)}
        keys |= {"alias": f"Alias_{name}"} if suffix or gpu.model == "h100" else {}
        flavors = [flavor(f"{name}.{count}", count) for count in self.choice([[], [1], [1], [1], [1, 2]])]
        return {"name": name, "profile": profile, "cards": gpu.pci_id, "flavors": flavors, **keys}
