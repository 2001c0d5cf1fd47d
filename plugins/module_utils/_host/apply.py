"""Taking steps. Each is read back, because the kernel and NVIDIA's tools can report success and do nothing."""

from __future__ import annotations

from .._model.errors import GpuError
from .._model.hardware import HostFacts, is_vfio_driver
from .._model.layout import Mdev
from .._system import Runner, find_tool, wait_until
from . import definitions, mdevs, mig, nvidia, pci, sysfs, vendor_vfio
from .guard import check_steps, takes_away
from .probe import probe_users_again
from .reconcile import Work
from .steps import VFIO_PCI, Bind, CreateInstances, CreateVgpu, DestroyInstance, SetMigMode, SetMixedSizes, SetVfs, Step
from .sysfs import PCI_BUS, PCI_DEVICES

_BIND_SECONDS = 10
_VFS_SECONDS = 30


def carry_out(work: Work, facts: HostFacts, libvirt_uri: str, run: Runner) -> dict[str, GpuError]:
    """A card that fails blocks only itself. Returns those cards' errors by address."""
    failures = {}
    for card in facts.cards:
        steps = work.steps.get(card.address, [])
        try:
            # Earlier cards take time, in which a guest may have come.
            if any(takes_away(facts, card, step) for step in steps):
                check_steps(probe_users_again(facts, libvirt_uri, run), card, steps)
            for step in steps:
                take_step(step, run)
        except GpuError as error:
            failures[card.address] = error
    return failures


def take_step(step: Step, run: Runner) -> None:
    if isinstance(step, Bind):
        _bind(step, run)
    elif isinstance(step, SetVfs):
        _set_vfs(step, run)
    elif isinstance(step, SetMigMode):
        mig.set_mode(step.address, step.enabled, run)
    elif isinstance(step, SetMixedSizes):
        nvidia.set_mixed_sizes(step.address, step.enabled, run)
    elif isinstance(step, CreateInstances):
        mig.create_instances(step.address, step.profiles, run)
    elif isinstance(step, DestroyInstance):
        mig.destroy_instance(step.address, step.instance, run)
    elif not isinstance(step.vgpu, Mdev):
        (vendor_vfio.create if isinstance(step, CreateVgpu) else vendor_vfio.remove)(step.vgpu)
    elif isinstance(step, CreateVgpu):
        mdevs.create(step.vgpu)
    else:
        definitions.undefine(step.vgpu, run)
        mdevs.remove(step.vgpu)


def _bind(step: Bind, run: Runner) -> None:
    address, current = step.address, pci.driver_of(step.address)
    if step.driver == VFIO_PCI:
        _load_vfio(run)
    if current == nvidia.DRIVER:
        nvidia.lock_for_unbind(address)
    # An override binds by address, so that identical cards can go to different drivers.
    sysfs.write(PCI_DEVICES / address / "driver_override", VFIO_PCI if step.driver == VFIO_PCI else "")
    if current:
        sysfs.write(PCI_BUS / "drivers" / current / "unbind", address)
    if step.driver == nvidia.DRIVER:
        sysfs.write(PCI_BUS / "drivers" / step.driver / "bind", address)
    else:
        sysfs.write(PCI_BUS / "drivers_probe", address)

    def bound() -> bool:
        driver = pci.driver_of(address)
        return driver == step.driver if step.driver else not is_vfio_driver(driver)

    if not wait_until(bound, _BIND_SECONDS):
        raise GpuError(f"Could not {step}: it is on {pci.driver_of(address) or 'no driver'}. See the kernel's log.")


def _load_vfio(run: Runner) -> None:
    driver = PCI_BUS / "drivers" / VFIO_PCI
    if not driver.is_dir():
        done = run([find_tool("modprobe") or "modprobe", VFIO_PCI])
        if not driver.is_dir():
            raise GpuError(f"Could not load the {VFIO_PCI} module: {done.complaint}")


def _set_vfs(step: SetVfs, run: Runner) -> None:
    address = step.address
    by_nvidia = pci.driver_of(address) == nvidia.DRIVER
    if by_nvidia:
        _manage_vfs(step, run)
    else:
        sysfs.write(PCI_DEVICES / address / "sriov_numvfs", str(step.count))
    if not wait_until(lambda: len(pci.vfs_of(address)) == step.count, _VFS_SECONDS):
        raise GpuError(
            f"Could not {step}: that was reported as done, but it has {len(pci.vfs_of(address))}. "
            "Check that the firmware enables SR-IOV and ARI."
        )

    def have_types() -> bool:
        return all(mdevs.is_parent(vf) or vendor_vfio.is_parent(vf) for vf in pci.vfs_of(address))

    if by_nvidia and not wait_until(have_types, _VFS_SECONDS):
        raise GpuError(f"The VFs of {address} offer no vGPU types. Check nvidia-vgpud and nvidia-vgpu-mgr.")


def _manage_vfs(step: SetVfs, run: Runner) -> None:
    """sriov-manage can stop halfway and leave the card off its driver, where every later try would fail."""
    try:
        nvidia.manage_vfs(step.address, bool(step.count), run)
    finally:
        if pci.driver_of(step.address) != nvidia.DRIVER:
            _bind(Bind(step.address, nvidia.DRIVER), run)
