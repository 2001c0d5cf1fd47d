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
    2115905, "a device that left device_spec while in use breaks Placement updates and deletes", 26, ((31, 2, 0),)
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
