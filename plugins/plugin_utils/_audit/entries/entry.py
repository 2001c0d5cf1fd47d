"""What the catalogue holds about one finding."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from ..findings import Severity


class Topic(Enum):
    """What a finding is about."""

    HOST = auto()  # or one of its cards, settings or providers
    ALIAS = auto()
    FILTER = auto()
    FLAVOR = auto()
    ALLOCATION = auto()
    SERVER = auto()
    DOMAIN = auto()
    INSIDE_GUEST = auto()  # only verify looks there


@dataclass(frozen=True, kw_only=True)
class Entry:
    severity: Severity  # unless the rule says otherwise
    topic: Topic
    # Provisioning leaves a dead card out with a warning, and never touches a guest.
    fails_provision: bool = True

    # These are its text in docs/reference/findings.md, in Markdown.
    subject: str
    note: str = ""  # such as when it has the other severity
    cause: str
    effect: str
    fix: str
