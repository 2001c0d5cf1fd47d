"""A measured figure beside its target."""

import operator
import time
from dataclasses import dataclass

_RELATIONS = {"at most": operator.le, "at least": operator.ge, "under": operator.lt, "exactly": operator.eq}


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    relation: str
    target: float
    basis: str = ""  # what the value was worked out from

    @property
    def holds(self):
        return _RELATIONS[self.relation](self.value, self.target)

    def __str__(self):
        verdict, target = "ok" if self.holds else "MISS", f"{self.relation} {self.target}"
        return f"{verdict:<5}{self.what:<48}{round(self.value, 2):>7}  {target:<13}{self.basis}".rstrip()


def ratio(what, seconds, other_seconds, relation, target):
    return Figure(what, seconds / other_seconds, relation, target, f"{seconds:.2f} s / {other_seconds:.2f} s")


def timed(work, clock=time.perf_counter):
    """The seconds that it took, and its result."""
    began = clock()
    result = work()
    return clock() - began, result
