"""The PCI drivers and kernel modules that a host knows."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Driver:
    module: str
    controls_sriov: bool = False
    # Such a driver does no DMA of its own, so it leaves its IOMMU group viable.
    shares_group: bool = False


DRIVERS = {
    "ast": Driver("ast"),
    "mlx5_core": Driver("mlx5_core", controls_sriov=True),
    "nouveau": Driver("nouveau"),
    "nvidia": Driver("nvidia"),
    "nvme": Driver("nvme"),
    "pci-pf-stub": Driver("pci_pf_stub", controls_sriov=True),
    "pci-stub": Driver("pci_stub", shares_group=True),
    "pcieport": Driver("pcieportdrv", shares_group=True),
    "snd_hda_intel": Driver("snd_hda_intel"),
    "vfio-pci": Driver("vfio_pci", shares_group=True),
}

DEPENDENCIES = {
    "nvidia_vgpu_vfio": ("nvidia", "mdev", "vfio", "vfio_iommu_type1"),
    "vfio_pci": ("vfio", "vfio_iommu_type1", "vfio_pci_core"),
}

VGPU_MODULES = frozenset({"nvidia", "nvidia_vgpu_vfio"})
DISTRIBUTION_MODULES = frozenset({driver.module for driver in DRIVERS.values()}.union(*DEPENDENCIES.values())) - {
    "nvidia"
}

NVIDIA_VERSION = "535.161.05"
