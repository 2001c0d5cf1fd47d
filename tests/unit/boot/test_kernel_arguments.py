import subprocess

import pytest

from ansible_collections.gpufleet.compute.plugins.module_utils._host.boot_loader import drop_in
from ansible_collections.gpufleet.compute.plugins.module_utils._host.kernel import iommu_kind
from ansible_collections.gpufleet.compute.plugins.module_utils._model.kernel import (
    IommuKind,
    change_for_iommu,
    iommu_arguments,
)
from gpulab.kernel.startup import Startup

CASES = [
    ("intel", "quiet", "quiet intel_iommu=on iommu=pt"),
    ("intel", "intel_iommu=off quiet", "quiet intel_iommu=on iommu=pt"),
    ("intel", "intel_iommu=off intel_iommu=off iommu=off", "intel_iommu=on iommu=pt"),
    ("intel", "intel_iommu=on intel_iommu=igfx_off,off", "intel_iommu=on,igfx_off iommu=pt"),
    ("intel", "iommu=force x.iommu=off", "iommu=force x.iommu=off intel_iommu=on"),
    ("intel", "intel_iommu=on iommu=off", "intel_iommu=on iommu=pt"),
    ("amd", "amd_iommu=off intel_iommu=off", "intel_iommu=off iommu=pt"),
    ("amd", "iommu=off", "iommu=pt"),
    ("ppc64le", "iommu=off console=hvc0", "console=hvc0"),
]


def through_grub(change, always, default):
    script = f'set -eu\n{drop_in(change)}printf "%s" "$GRUB_CMDLINE_LINUX $GRUB_CMDLINE_LINUX_DEFAULT"'
    values = {"GRUB_CMDLINE_LINUX": always, "GRUB_CMDLINE_LINUX_DEFAULT": default, "PATH": "/usr/bin:/bin"}
    return subprocess.run(["sh", "-c", script], env=values, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(("kind", "before", "after"), CASES)
def test_the_drop_in_turns_the_iommu_on_and_keeps_the_rest(kind, before, after):
    change = change_for_iommu(IommuKind(kind), iommu_arguments(before))

    result = through_grub(change, before, "")

    assert result.split() == after.split()
    assert sorted(through_grub(change, "", before).split()) == sorted(after.split())
    assert not change_for_iommu(IommuKind(kind), iommu_arguments(result))
    assert kind == "ppc64le" or (Startup(result).turns_on(kind) and not Startup(before).turns_on(kind))


def test_the_drop_in_leaves_quotes_and_dollars_as_they_are():
    other = r'acpi_osi="Windows 2020" ds=nocloud\;s=$seed `x`'
    change = change_for_iommu(IommuKind.INTEL, ["intel_iommu=off"])

    assert through_grub(change, f"{other} intel_iommu=off", "").startswith(f"{other} ")


@pytest.mark.parametrize(
    ("kind", "present"), [("intel", "intel_iommu=on"), ("amd", ""), ("amd", "iommu=pt"), ("arm64", ""), ("ppc64le", "")]
)
def test_nothing_is_added_where_no_argument_is_the_cause(kind, present):
    assert not change_for_iommu(IommuKind(kind), present.split())


def test_only_arguments_about_the_iommu_leave_the_host():
    assert iommu_arguments("rd.iscsi.password=secret iommu=pt iommu=$(x) my_iommu=1") == ("iommu=pt",)


@pytest.mark.parametrize(
    ("machine", "tables", "kind"),
    [
        ("x86_64", ["APIC", "DMAR"], IommuKind.INTEL),
        ("x86_64", ["APIC", "IVRS"], IommuKind.AMD),
        ("x86_64", ["APIC"], None),
        ("aarch64", ["IORT"], IommuKind.ARM),
        ("ppc64le", [], IommuKind.POWER),
    ],
)
def test_the_kind_of_iommu(machine, tables, kind):
    assert iommu_kind(machine, tables) is kind
