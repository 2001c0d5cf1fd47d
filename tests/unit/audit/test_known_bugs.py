"""Each of Nova's bugs is named on its last affected release, for a host that meets it, and not after its fix."""

from dataclasses import replace

import pytest
from unit.audit.builders import ALIAS, V100_ALIAS, A, B, a100, found, mdev, passthrough, vfs
from unit.audit.cases import V100_SPEC, with_flavor, with_specs

from ansible_collections.gpufleet.compute.plugins.module_utils._model.hardware import Function, VgpuType
from ansible_collections.gpufleet.compute.plugins.module_utils._model.numa import DomainCell


def nameless_types():
    site = mdev()
    site.cards[0] = replace(site.cards[0], vgpu_types=(VgpuType("nvidia-471", "nvidia-471", 4),))
    return site


def whole_card_with_vfs():
    site = with_specs(passthrough(), {"address": A})
    site.cards = [a100(A)]
    return site


def wide_domain():
    return passthrough(others=[Function("10000:01:00.0", "144d", "a808", "010802")])


def suspended():
    site = mdev()
    site.boot("a", site.flavors[0], mdevs=vfs(A, 1), status="SUSPENDED")
    return site


def two_aliases():
    site = with_flavor(passthrough(), {ALIAS: "v100:1,twin:1"})
    site.define(V100_ALIAS, V100_ALIAS | {"name": "twin"})
    return site


def socket_policy():
    return with_flavor(passthrough(), {ALIAS: "v100:1", "hw:pci_numa_affinity_policy": "socket"})


def left_provider():
    return with_specs(passthrough(), {"address": A})


def migratable_numa_guest():
    site = with_specs(passthrough(), V100_SPEC | {"live_migratable": "yes"})
    site.boot("a", site.flavors[0], [B])
    site.domains[0] = replace(site.domains[0], cells=(DomainCell(0, 4, 4096),))
    return site


@pytest.mark.parametrize(
    ("number", "build", "last", "fixed"),
    [
        (1901120, mdev, "22.0.1", "22.1.0"),
        (1896741, nameless_types, "22.4.0", "23.0.0"),
        (1892361, whole_card_with_vfs, "22.0.0", "22.0.1"),
        (1969496, whole_card_with_vfs, "25.0.0", "25.0.1"),
        (1897528, wide_domain, "22.2.1", "22.2.2"),
        (1942345, passthrough, "23.1.0", "23.2.0"),
        (1948705, suspended, "24.1.0", "24.1.1"),
        (1986838, two_aliases, "25.3.0", "26.0.0"),
        (1995153, socket_policy, "27.0.0", "27.1.0"),
        (2115729, left_provider, "31.1.0", "31.2.0"),
        (2103636, migratable_numa_guest, "31.0.0", "31.0.1"),
    ],
)
def test_a_bug_is_named_until_its_fix(number, build, last, fixed):
    def bugs(site, version):
        return [int(each.subject) for each in found(replace(site, version=version), "nova-known-bug")]

    assert number in bugs(build(), last)
    assert number not in bugs(build(), fixed)
    assert number not in bugs(mdev() if build is passthrough else passthrough(), last)
