"""Faults of Nova's that touch GPUs, and the releases that have them. Distributions backport fixes."""

from __future__ import annotations

from dataclasses import dataclass

from ...module_utils._model.release import Release


@dataclass(frozen=True)
class Bug:
    number: int | None  # on Launchpad; None where no report is known
    effect: str
    since: int
    fixed_in: tuple[tuple[int, ...], ...]  # oldest first; every series after the last has the fix. Empty without one
    way_around: str = ""

    def is_in(self, release: Release) -> bool:
        fixed = any(release.major == fix[0] and release.at_least(*fix) for fix in self.fixed_in)
        is_past_fixes = bool(self.fixed_in) and release.major > self.fixed_in[-1][0]
        return self.since <= release.major and not fixed and not is_past_fixes

    def first_fix(self, release: Release) -> Release:
        return Release(next(fix for fix in self.fixed_in if fix[0] >= release.major))


SEVERAL_PARENTS = Bug(1758086, "a server gets the mdevs of only one of its providers", 19, ((33,),))
RESCHEDULE = Bug(
    1860555, "a rescheduled server can get extra PCI devices", 13, ((27, 5, 1), (28, 3, 1), (29, 2, 1), (30,))
)
FIRST_TYPE_ONLY = Bug(1900006, "the first mdev type is put on every parent", 21, ((22, 2, 1),))
MDEV_NAMES = Bug(
    1951656,
    "with libvirt 7.7 or later, resources stop being updated once an mdev exists",
    17,
    ((24, 2, 1), (25, 1, 1), (26, 1, 1)),
)
RESIZE_ALIAS = Bug(1983753, "a resize to another alias keeps the old devices", 13, ((25, 2, 1),))
EXTRA_VFS = Bug(2098496, "after a delete, a server can get extra VFs", 27, ((29, 4, 0), (30, 2, 0), (31, 1, 0)))
WITHDRAWN_IN_USE = Bug(
    2115905,
    "a device that left device_spec while in use breaks Placement updates and deletes",
    26,
    ((31, 2, 0),),
    "Put the device back into device_spec for as long as its server has it.",
)
EMPTY_MDEV_PARENT = Bug(
    1901120, "resources stop being updated once an mdev parent has no room", 19, ((21, 1, 2), (22, 1, 0))
)
NAMELESS_TYPE = Bug(1896741, "nova-compute fails on an mdev type without a name, such as GVT-g's", 17, ((23,),))
CHANGED_DEVICE_TYPE = Bug(
    1892361, "a card keeps its old device_type after SR-IOV is turned on", 13, ((21, 1, 2), (22, 0, 1))
)
WIDE_PCI_DOMAIN = Bug(
    1897528, "nova-compute does not start beside a PCI domain above ffff", 13, ((21, 2, 2), (22, 2, 2))
)
HOSTDEV_DETACH = Bug(1942345, "a server with a PCI device cannot be suspended", 23, ((23, 2, 0),))
RESUME_WITHOUT_MDEV = Bug(1948705, "a suspended server resumes without its mdevs", 17, ((24, 1, 1),))
UNCLAIMABLE_PF = Bug(1969496, "a whole card whose VFs were once offered may be chosen and then fail", 13, ((25, 0, 1),))
SAME_DEVICE_TWICE = Bug(1986838, "a flavor with two aliases for the same devices may boot without them", 13, ((26,),))
SOCKET_FORGOTTEN = Bug(
    1995153, "the policy `socket` fails once the host has a NUMA guest", 23, ((26, 2, 1), (27, 1, 0))
)
DETACH_BESIDE_MDEV = Bug(
    2074219, "a volume cannot be detached from a server with an mdev", 29, ((29, 2, 2), (30, 1, 0))
)
HALF_REMOVED = Bug(
    2115729,
    "only half of the devices that leave device_spec go at each update",
    13,
    ((29, 4, 0), (30, 2, 0), (31, 2, 0)),
)
NUMA_LIVE_MIGRATION = Bug(
    2103636, "a server with NUMA nodes and a live-migratable device cannot migrate live", 31, ((31, 0, 1),)
)
# The claim of a move makes its PCI requests anew, without the providers that Placement chose. Nearly every host with
# two devices meets it, so the audit names it only where it has struck.
MOVE_CLAIM = Bug(
    None,
    "a cold migration, resize or evacuation takes any free device with the alias's ids, whatever Placement chose",
    27,
    (),
)


def has_long_mdev_names(libvirt_version: str) -> bool:
    return tuple(map(int, libvirt_version.split("."))) >= (7, 7)
