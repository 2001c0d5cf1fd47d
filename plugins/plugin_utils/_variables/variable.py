"""What is known of one variable, and the groups of jobs that read variables."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

# The job `plan` is any provisioning role that is used alone.
WITH_HOST_LISTS = ("plan", "repair", "audit", "verify", "adopt", "explain")
MAINTENANCE = ("drain", "resume", "maintain")
JOBS = ("provision", *WITH_HOST_LISTS, *MAINTENANCE, "decommission")
PROVISIONING = ("provision", "plan")
CHANGING = (*PROVISIONING, "repair", "decommission")


@dataclass(frozen=True, kw_only=True)
class Described:
    """`make docs` writes the reference and the roles' argument specs from these fields."""

    name: str = field(kw_only=False)
    jobs: tuple[str, ...]
    meaning: str  # with `code` as in Markdown
    unset: str = ""  # what holds while it is not set, where `default` does not say that
    added: str = ""  # the release that brought it, if that came after 0.2.0


@dataclass(frozen=True, kw_only=True)
class Variable(Described):
    """One that is checked before a job starts."""

    parse: Callable[[str, object], object]
    default: object = None
    ordered: bool = False  # whether the order of its list matters


@dataclass(frozen=True, kw_only=True)
class CheckedLater(Described):
    """One that the planner or another step checks, before any change and with the hosts' facts at hand."""

    kind: str
