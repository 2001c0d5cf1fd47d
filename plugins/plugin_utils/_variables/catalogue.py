"""Every variable that an operator may set."""

from __future__ import annotations

import difflib
from collections.abc import Iterator

from .fleet_variables import OF_THE_FLEET
from .host_variables import CHECKED_LATER, OF_EACH_HOST, OF_THE_MONITOR
from .variable import WITH_HOST_LISTS, CheckedLater

_HOSTS = "a list of names from the inventory"


def _host_lists() -> Iterator[CheckedLater]:
    for job in WITH_HOST_LISTS:
        added = "0.3.0" if job == "explain" else ""
        yield CheckedLater(
            f"gpu_{job}_computes",
            kind=_HOSTS,
            jobs=(job,),
            unset="the group `gpu_compute`"
            + ("" if job == "explain" else ", or else the play's hosts that are not controllers"),
            added=added,
            meaning="All compute hosts with GPUs, also those outside this run.",
        )
        yield CheckedLater(
            f"gpu_{job}_controllers",
            kind=_HOSTS,
            jobs=(job,),
            unset="the group `gpu_controllers`",
            added=added,
            meaning="All hosts of Nova's API, scheduler and conductor.",
        )
    yield CheckedLater(
        "gpu_verify_guests",
        kind=_HOSTS,
        jobs=("verify",),
        unset="the group `gpu_guests`",
        meaning="The guests that an earlier play has asked over SSH, with the role's entry point `guest`.",
    )


HOST_LISTS = tuple(_host_lists())
PUBLIC = {each.name: each for each in (*OF_THE_FLEET, *OF_EACH_HOST, *OF_THE_MONITOR, *CHECKED_LATER, *HOST_LISTS)}

# The roles' own variables that look like public ones.
_PRIVATE = ("gpu_verify_agents",)
_LIKENESS = 0.87


def probably_meant(name: str) -> str | None:
    """The variable of which this name is probably a misspelling."""
    if name in PUBLIC or name in _PRIVATE or not name.lower().startswith("gpu"):
        return None
    known = [each for each in PUBLIC if each.startswith("gpu")]
    return next(iter(difflib.get_close_matches(name.lower(), known, n=1, cutoff=_LIKENESS)), None)
