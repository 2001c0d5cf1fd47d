"""The virtual machine's board and cards."""

# The firmware numbers the buses in the order of the root ports.
A100, SPARE_A100 = "0000:01:00.0", "0000:02:00.0"
RAGE, RAGE_AUDIO, RAGE_PORT = "0000:03:00.0", "0000:03:00.1", "0000:00:13.0"
# On the bus of a guest, above the slots that libvirt fills.
GUEST_A100, GUEST_RAGE = "0000:00:1a.0", "0000:00:1b.0"

_VFS = 16


def qemu_arguments() -> list[str]:
    devices = [
        # It must precede the devices that it translates for. vfio-pci needs both options.
        "intel-iommu,intremap=on,caching-mode=on",
        *(f"pcie-root-port,id=port{bus},chassis={bus},addr=1{bus}.0" for bus in (1, 2, 3)),
        *_a100("port1"),
        *_a100("port2"),
        # Two functions of one slot share an IOMMU group, as those of a graphics card do.
        "ati-vga,bus=port3,addr=0.0,multifunction=on,romfile=",
        "ich9-intel-hda,bus=port3,addr=0.1",
    ]
    # Whatever is left off is a driver that need not load.
    board = ["-nodefaults", "-machine", "q35,sata=off,smbus=off", "-cpu", "qemu64,-svm", "-display", "none"]
    return [
        *board,
        "-accel",
        "tcg",
        "-smp",
        "1",
        "-m",
        "2048",
        *(word for device in devices for word in ("-device", device)),
    ]


def guest_arguments() -> list[str]:
    """The same cards, and the displays other than Nova's default, which are not GPUs."""
    devices = [
        "nvme,serial=guest,addr=1a.0",
        "ati-vga,addr=1b.0,romfile=",
        "bochs-display,addr=1c.0,romfile=",
        "qxl,addr=1d.0",
    ]
    return [word for device in devices for word in ("-device", device)]


def _a100(port: str) -> list[str]:
    """QEMU wants two queues and one interrupt for each VF, beyond those of the PF."""
    queues = f"sriov_vq_flexible={2 * _VFS},max_ioqpairs={2 * _VFS + 2}"
    interrupts = f"sriov_vi_flexible={_VFS},msix_qsize={_VFS + 2}"
    return [
        f"nvme-subsys,id={port}-subsystem",
        f"nvme,bus={port},serial={port},subsys={port}-subsystem,sriov_max_vfs={_VFS},{queues},{interrupts}",
    ]
