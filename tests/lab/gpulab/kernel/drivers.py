"""The PCI drivers and kernel modules that a host knows."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Driver:
    module: str
    controls_sriov: bool = False
    # Such a driver does no DMA of its own, so it leaves its IOMMU group viable.
    shares_group: bool = False
    is_vfio: bool = False
    # Whether binding a PF enables all its VFs, and whether unbinding it disables them.
    makes_vfs: bool = False
    removes_vfs: bool = False


DRIVERS = {
    "amdgpu": Driver("amdgpu"),
    "ast": Driver("ast"),
    "gim": Driver("gim", makes_vfs=True, removes_vfs=True),
    "i915": Driver("i915", controls_sriov=True, removes_vfs=True),
    "mlx5_core": Driver("mlx5_core", controls_sriov=True, removes_vfs=True),
    "nouveau": Driver("nouveau"),
    "nvgrace_gpu_vfio_pci": Driver("nvgrace_gpu_vfio_pci", shares_group=True, is_vfio=True),
    "nvidia": Driver("nvidia"),
    "nvidia-nvswitch": Driver("nvidia"),
    "nvme": Driver("nvme"),
    "pci-pf-stub": Driver("pci_pf_stub", controls_sriov=True),
    "pci-stub": Driver("pci_stub", shares_group=True),
    "pcieport": Driver("pcieportdrv", shares_group=True),
    "snd_hda_intel": Driver("snd_hda_intel"),
    "vfio-pci": Driver("vfio_pci", shares_group=True, is_vfio=True),
}

DEPENDENCIES = {
    "kvmgt": ("i915", "mdev", "vfio", "vfio_iommu_type1"),
    "nvgrace_gpu_vfio_pci": ("vfio", "vfio_iommu_type1", "vfio_pci_core"),
    "nvidia_vgpu_vfio": ("nvidia", "mdev", "vfio", "vfio_iommu_type1"),
    "vfio_pci": ("vfio", "vfio_iommu_type1", "vfio_pci_core"),
}

VGPU_MODULES = frozenset({"nvidia", "nvidia_vgpu_vfio"})
_ALL_MODULES = frozenset(driver.module for driver in DRIVERS.values()).union(DEPENDENCIES, *DEPENDENCIES.values())
DISTRIBUTION_MODULES = _ALL_MODULES - VGPU_MODULES

NVIDIA_VERSION = "535.161.05"
