"""What the planner does for a host that lacks the IOMMU or the driver."""

from dataclasses import replace

import pytest
from unit.plan.cards import Gpu
from unit.plan.world import Host, World, flavor, kinds, pending, the

from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.hardware import (
    Domain,
    Iommu,
    Libvirt,
    LibvirtState,
)
from ansible_collections.gpufleet.compute.plugins.module_utils._model.kernel import (
    ArgumentChange,
    IommuKind,
    Kernel,
    KernelSettings,
)
from ansible_collections.gpufleet.compute.plugins.module_utils._model.layout import Mdev
from ansible_collections.gpufleet.compute.plugins.module_utils._model.persistence import BootTask, Part, Persistence
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.host import Reboot, SetUpKernel

A = "0000:41:00.0"
WHOLE = {"name": "whole", "profile": "passthrough", "cards": "TITAN X", "flavors": [flavor("whole")]}
SLICED = {"name": "sliced", "profile": "V100-8Q"}
OLD, NEW = "535.161.05", "550.90.05"
DRIVER = f"NVIDIA-Linux-x86_64-{NEW}-vgpu-kvm.run"
INTEL = Kernel(IommuKind.INTEL, next_arguments=())
ARGUMENTS = ("intel_iommu=on", "iommu=pt")
MDEV = Mdev("6f1c7a52-0d0e-5b8e-9c43-7d0c1f5a2e90", "nvidia-108", A)


def host(model="titan", kernel=INTEL, iommu=False, loaded=None, facts=None, **options):
    gpu = Gpu(model, A, driver="nvidia" if loaded else "nouveau", changes={} if iommu else {"iommu_group": None})
    changes = {"iommu": Iommu(iommu, iommu), "kernel": kernel, "vgpu_driver": loaded, **(facts or {})}
    return Host([gpu], changes=changes, variables={"host_options": {"reboot": False, **options}})


def steps_of(one, *pools):
    return World(gpu1=one).steps_of("gpu1", list(pools or (WHOLE, SLICED)))


def preparing(given):
    return [kind for kind in kinds(given) if kind in ("SetUpKernel", "InstallDriver", "Reboot")]


def serving_host(running, saved=True, **options):
    one = host("v100", replace(INTEL, installed_vgpu_driver=OLD), True, OLD)
    one.gpus[0].vgpus.append(MDEV)
    if saved:
        World(gpu1=one).provision([SLICED])
    one.domains.append(Domain("tenant", "1", running, mdevs=(MDEV.uuid,)))
    one.variables = {"host_options": {"driver": DRIVER, **options}}
    return one


def test_a_waiting_host_offers_nothing_and_holds_up_no_other():
    alone = steps_of(host())
    fleet = World(gpu1=host(), gpu2=host(iommu=True))
    fleet.provision([WHOLE])

    assert preparing(alone) == ["SetUpKernel"]
    assert kinds(alone) == preparing(alone)
    assert "gpu_host_reboot" in pending(alone)
    assert list(fleet.flavors) == ["whole"]
    assert (fleet.hosts["gpu1"].steps, fleet.hosts["gpu1"].settings.device_specs) == ([], ())


def test_an_iommu_that_is_on_needs_no_argument_and_a_driver_that_is_loaded_no_reboot():
    ready = host("v100", Kernel(IommuKind.INTEL, installed_vgpu_driver=NEW), True, NEW, driver=DRIVER, reboot=True)

    assert not preparing(steps_of(ready))
    assert not preparing(steps_of(host(iommu=True, driver=DRIVER, reboot=True)))


def test_mdevs_on_a_pf_do_without_the_iommu():
    assert not preparing(steps_of(host("v100", loaded=OLD, reboot=True)))


@pytest.mark.parametrize("profile", ["A100-10C", "nvidia-471"])
def test_a_card_with_vfs_gets_the_iommu_with_its_driver(profile):
    given = steps_of(host("a100", driver=DRIVER, reboot=True), {"name": "ten", "profile": profile})

    assert preparing(given) == ["SetUpKernel", "InstallDriver", "Reboot"]


def test_arguments_that_the_operator_has_set_need_only_the_reboot():
    assert preparing(steps_of(host(kernel=replace(INTEL, next_arguments=ARGUMENTS), reboot=True))) == ["Reboot"]


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (Kernel(None, next_arguments=()), "Turn VT-d or AMD-Vi on in the firmware"),
        (replace(INTEL, arguments=ARGUMENTS), "Turn VT-d on in the firmware"),
        (Kernel(IommuKind.AMD, next_arguments=()), "Turn AMD-Vi on in the firmware"),
        (Kernel(IommuKind.ARM, next_arguments=()), "Turn the SMMU on in the firmware"),
        (Kernel(IommuKind.POWER, next_arguments=()), "Turn it on in the firmware"),
        (Kernel(IommuKind.INTEL), "neither update-grub nor grubby.* add intel_iommu=on iommu=pt"),
        (
            replace(INTEL, next_arguments=ARGUMENTS, settings=KernelSettings(ArgumentChange(ARGUMENTS))),
            "has booted without the arguments",
        ),
    ],
)
def test_no_reboot_is_spent_where_it_cannot_help(kernel, message):
    with pytest.raises(GpuError, match=f"gpu1: the IOMMU is .*{message}"):
        steps_of(host(kernel=kernel, reboot=True))


def test_a_driver_that_its_installer_has_loaded_still_gets_its_reboot():
    fresh = replace(INTEL, installed_vgpu_driver=NEW, changed_since_boot=True)

    assert preparing(steps_of(host("v100", fresh, True, NEW, driver=DRIVER, reboot=True))) == ["Reboot"]


def test_a_driver_that_did_not_load_gets_no_second_reboot():
    installed = replace(INTEL, installed_vgpu_driver=NEW)

    waiting = steps_of(host("v100", replace(installed, changed_since_boot=True), driver=DRIVER, reboot=True))

    assert preparing(waiting) == ["Reboot"]
    with pytest.raises(GpuError, match="is installed, but none is loaded"):
        steps_of(host("v100", installed, driver=DRIVER, reboot=True))


@pytest.mark.parametrize(
    ("pool", "message"),
    [
        (WHOLE | {"cards": "0000:42:00.0"}, "which is no GPU here"),
        (WHOLE | {"cards": "H100"}, "no pool matches"),
        (WHOLE | {"resource_class": "VGPU"}, "belongs to mdevs"),
    ],
)
def test_a_pool_that_cannot_work_is_refused_before_the_host_is_touched(pool, message):
    with pytest.raises(GpuError, match=message):
        steps_of(host(reboot=True), pool)


def test_a_silent_libvirt_counts_as_guests():
    silent = {"libvirt": Libvirt(LibvirtState.UNREACHABLE, "no socket")}

    assert "libvirt cannot say" in pending(steps_of(host(facts=silent, reboot=True)))
    assert not the(Reboot, steps_of(host(facts=silent, reboot=True)))
    assert the(Reboot, steps_of(host(facts=silent, reboot=True, reboot_with_guests=True)))
    assert not the(Reboot, steps_of(host(reboot_with_guests=True)))


def test_an_upgrade_waits_under_a_running_guest():
    steps = steps_of(serving_host(True, reboot=True, reboot_with_guests=True))

    assert f"from {OLD} to {NEW}: it is used by running guest 'tenant'" in pending(steps)
    assert preparing(steps) == []


def test_an_upgrade_begins_only_where_the_reboot_may_follow():
    assert preparing(steps_of(serving_host(False))) == []
    assert preparing(steps_of(serving_host(False, reboot=True))) == ["InstallDriver", "Reboot"]


def test_a_reboot_waits_while_it_would_lose_a_stopped_guests_mdev():
    given = steps_of(serving_host(False, saved=False, reboot=True))

    assert preparing(given) == []
    assert "Nothing would bring back what stopped guest 'tenant' has" in pending(given)


@pytest.mark.parametrize(
    ("task", "reboots"),
    [
        (BootTask("nic", (Part.VFS,), ("0000:5e:00.0",)), False),
        (BootTask("another card", (Part.MDEVS,), ("0000:42:00.0",)), False),
        (BootTask("another part", (Part.VFS,)), False),
        (BootTask("this card", (Part.MDEVS,), (A,)), True),
    ],
)
def test_only_a_boot_task_for_that_mdev_lets_the_reboot_go_ahead(task, reboots):
    one = serving_host(False, saved=False, reboot=True)
    one.changes["persistence"] = Persistence((task,))

    assert bool(the(Reboot, steps_of(one))) == reboots


def test_a_reboot_waits_for_the_next_kernels_vgpu_module_unless_the_driver_is_supplied():
    lacking = {"persistence": Persistence(kernel_without_vgpu="6.8.0-60")}
    waiting = steps_of(host(facts=lacking, reboot=True))
    installed = replace(INTEL, installed_vgpu_driver=NEW, changed_since_boot=True)
    supplied = host("a100", installed, loaded=OLD, facts=lacking, driver=DRIVER, reboot=True)

    assert not the(Reboot, waiting)
    assert "`dkms autoinstall -k 6.8.0-60`" in pending(waiting)
    assert the(Reboot, steps_of(supplied, {"name": "ten", "profile": "A100-10C"}))


def test_unsafe_interrupts_end_once_they_are_not_needed():
    ours = replace(INTEL, settings=KernelSettings(unsafe_interrupts=True))

    assert list(steps_of(host(kernel=ours, iommu=True))) == [
        SetUpKernel(turns_iommu_on=False, allow_unsafe_interrupts=False)
    ]
    assert not preparing(steps_of(host(iommu=True, allow_unsafe_interrupts=True)))
