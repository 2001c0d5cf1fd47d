"""Cards as values that follow steps, and insist on the order that the real driver needs."""

from dataclasses import dataclass, field, replace

from ansible_collections.gpufleet.compute.plugins.module_utils._cards import changes
from ansible_collections.gpufleet.compute.plugins.module_utils._model.hardware import Card, Function, VgpuType
from ansible_collections.gpufleet.compute.plugins.module_utils._model.layout import Mdev
from ansible_collections.gpufleet.compute.plugins.module_utils._model.mechanism import Mechanism
from ansible_collections.gpufleet.compute.plugins.module_utils._model.mig import Mig, MigInstance, MigProfile, place

A100_MIG = (
    MigProfile("1g.5gb", 7, 1, (0, 1, 2, 3, 4, 5, 6), 19),
    MigProfile("2g.10gb", 3, 2, (0, 2, 4), 14),
    MigProfile("3g.20gb", 2, 4, (0, 4), 9),
    MigProfile("4g.20gb", 1, 4, (0,), 5),
    MigProfile("7g.40gb", 1, 8, (0,), 0),
)


def series(name, first, letter, memory, sizes):
    return tuple(
        VgpuType(f"nvidia-{first + index}", f"{name}-{size}{letter}", min(memory // size, 32), size * 1024)
        for index, size in enumerate(sizes)
    )


def mig_types():
    shapes = [(profile, *profile.name.removesuffix("gb").split("g.")) for profile in A100_MIG]
    return tuple(
        VgpuType(f"nvidia-{474 + index}", f"GRID A100-{slices}-{size}C", profile.total, int(size) * 1024, True)
        for index, (profile, slices, size) in enumerate(shapes)
    )


SIZES_48 = (1, 2, 3, 4, 6, 8, 12, 16, 24, 48)
MODELS = {
    "titan": ("10de:17c2", "GM200 [GeForce GTX TITAN X]", None, ()),
    "t4": ("10de:1eb8", "TU104GL [Tesla T4]", 16, series("GRID T4", 230, "Q", 16, (1, 2, 4, 8, 16))),
    "v100": ("10de:1db4", "GV100GL [Tesla V100 PCIe 16GB]", None, series("GRID V100", 105, "Q", 16, (1, 2, 4, 8, 16))),
    "v100d": ("10de:1db6", "GV100GL [Tesla V100 PCIe 32GB]", None, series("GRID V100D", 180, "Q", 32, (1, 2, 4, 8))),
    "a100": (
        "10de:20f1",
        "GA100 [A100 PCIe 40GB]",
        16,
        series("GRID A100", 468, "C", 40, (4, 5, 8, 10, 20, 40)) + mig_types(),
    ),
    "a40": ("10de:2235", "GA102GL [A40]", 32, series("NVIDIA A40", 557, "Q", 48, SIZES_48)),
    "ada": ("10de:26b1", "AD102GL [RTX 6000 Ada Generation]", 32, series("NVIDIA RTX6000-Ada", 941, "Q", 48, SIZES_48)),
    "h100": ("10de:2330", "GH100 [H100 SXM5 80GB]", 32, ()),
    "flex": ("8086:56c0", "Data Center GPU Flex 170", 31, ()),
}


@dataclass
class Gpu:
    model: str
    address: str
    driver: str | None = "host"
    vf_count: int = 0
    vendor_vfio: bool = False
    vgpus: list = field(default_factory=list)
    mig: bool = False
    mig_pending: bool | None = None
    instances: list = field(default_factory=list)
    mixed: bool = False
    vfio_vfs: set = field(default_factory=set)
    changes: dict = field(default_factory=dict)  # to the fields of its Card

    def __post_init__(self):
        self.pci_id, self.name, self.total_vfs, self.types = MODELS[self.model]
        self.host_driver = "i915" if self.model == "flex" else "nvidia" if self.types else "nouveau"
        self.driver = self.host_driver if self.driver == "host" else self.driver

    @property
    def vfs(self):
        return tuple(f"{self.address[:-4]}{n // 8:02x}.{n % 8}" for n in range(4, 4 + self.vf_count))

    @property
    def mechanism(self):
        if self.driver != "nvidia":
            return Mechanism.NONE
        if self.model in ("t4", "v100", "v100d"):
            return Mechanism.PF_MDEV
        on = Mechanism.VENDOR_VFIO if self.vendor_vfio else Mechanism.SRIOV_MDEV
        return on if self.vf_count else Mechanism.HIDDEN

    def card(self, has_smi):
        shows = self.mechanism is not Mechanism.NONE and (has_smi or self.mechanism is not Mechanism.HIDDEN)
        asked = has_smi and self.driver == "nvidia"
        pending = self.mig if self.mig_pending is None else self.mig_pending
        card = Card(
            self.address,
            *self.pci_id.split(":"),
            "030200",
            self.driver,
            int(self.address[-7:-5], 16),
            total_vfs=self.total_vfs,
            model=self.name,
            numa_node=int(self.address[-7:-5] >= "80"),
            bar_bytes=(128 << 30) + (48 << 20) if self.model == "h100" else 256 << 20,
            vfs=self.vfs,
            mechanism=self.mechanism,
            vgpu_types=tuple(replace(kind, creatable=self.has_room(kind)) for kind in self.types if shows),
            mdevs=tuple(vgpu for vgpu in self.vgpus if isinstance(vgpu, Mdev)),
            vendor_vgpus=tuple(vgpu for vgpu in self.vgpus if not isinstance(vgpu, Mdev)),
            mig=Mig(self.mig, pending, A100_MIG * self.mig, tuple(self.instances))
            if asked and self.model == "a100"
            else None,
            mixed_sizes=self.mixed if asked and self.model in ("a40", "ada") else None,
        )
        return replace(card, **self.changes)

    def functions(self):
        card = self.card(False)
        pf = Function(self.address, card.vendor_id, card.product_id, "030200", self.driver, card.iommu_group)
        vfs = [
            replace(pf, address=vf, physfn=self.address, driver="vfio-pci" if vf in self.vfio_vfs else self.driver)
            for vf in self.vfs
        ]
        return [replace(pf, total_vfs=self.total_vfs), *vfs]

    def has_room(self, kind):
        present = [each for vgpu in self.vgpus for each in self.types if each.id == vgpu.type]
        if kind.mig_backed or self.mig:
            backing = A100_MIG[int(kind.id[-3:]) - 474].name if kind.mig_backed else None
            return present.count(kind) < [instance.profile for instance in self.instances].count(backing)
        if self.mixed:
            return sum(1 / 2 ** (each.capacity.bit_length() - 1) for each in (*present, kind)) <= 1
        return len(present) < kind.capacity and all(each.framebuffer_mb == kind.framebuffer_mb for each in present)

    def reboot(self):
        self.driver, self.vfio_vfs = self.host_driver, set()
        self.vf_count, self.vgpus, self.instances, self.mixed = 0, [], [], False

    def take(self, step):
        match step:
            case changes.Bind(address, driver) if address == self.address:
                assert not self.vf_count and not self.vgpus
                self.driver = driver or self.host_driver
            case changes.Bind(address):
                self.vfio_vfs.add(address)
            case changes.SetVfs(_, count):
                assert not self.vgpus and not (count and self.vf_count)
                self.vf_count, self.instances, self.mixed, self.vfio_vfs = count, [], False, set()
            case changes.SetMigMode(_, enabled):
                assert not self.vf_count and not self.instances
                self.mig, self.mig_pending = enabled, None
            case changes.SetMixedSizes(_, enabled):
                assert self.vf_count and not self.vgpus and not self.mig
                self.mixed = enabled
            case _:
                self._take_on_vfs(step)

    def _take_on_vfs(self, step):
        match step:
            case changes.CreateInstances(_, names):
                assert self.mig and self.vf_count
                wanted = [profile for name in names for profile in A100_MIG if profile.name == name]
                placed = place(wanted, self.instances)
                self.instances += [MigInstance(start, each.name, start, each.size) for each, start in placed]
            case changes.DestroyInstance(_, instance):
                self.instances.remove(instance)
                backed = f"nvidia-{474 + [profile.name for profile in A100_MIG].index(instance.profile)}"
                assert backed not in [vgpu.type for vgpu in self.vgpus]
            case changes.CreateVgpu(vgpu):
                assert vgpu.parent in (self.vfs or (self.address,))
                assert not self.vfs or vgpu.parent not in [other.parent for other in self.vgpus]
                assert self.has_room(next(kind for kind in self.types if kind.id == vgpu.type))
                self.vgpus.append(vgpu)
            case changes.RemoveVgpu(vgpu):
                self.vgpus.remove(vgpu)
