"""From what each host has for a variable to the one value that holds for the fleet."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from ...module_utils._model.errors import GpuError
from ...module_utils._model.wording import some_hosts
from .fleet_variables import CLOUD
from .variable import Variable

_VALUES_SHOWN = 5
_LONGEST_VALUE = 80


@dataclass
class Choice:
    """A value, and the hosts that have it."""

    value: object
    hosts: list[str] = field(default_factory=list)


def is_blank(typed: object) -> bool:
    return typed is None or (isinstance(typed, str) and not typed.strip())


def is_auto(typed: object) -> bool:
    return isinstance(typed, str) and typed.strip().lower() == "auto"


def is_explicit(variable: Variable, typed: object) -> bool:
    if is_blank(typed) or is_auto(typed):
        return False
    return bool(typed) or variable is not CLOUD


def agreed(variable: Variable, values_by_host: Mapping[str, object]) -> Choice:
    """The values are explicit and parsed. Raises if they differ."""
    choices: dict[str, Choice] = {}
    for host, value in values_by_host.items():
        choices.setdefault(_identity(value, variable.ordered), Choice(value)).hosts.append(host)
    if len(choices) > 1:
        raise GpuError(_conflict(variable, list(choices.values())))
    return next(iter(choices.values()), Choice(variable.default))


def _identity(value: object, ordered: bool) -> str:
    parts: Iterable[str]
    if isinstance(value, Mapping):
        parts = sorted(f"{key}={_identity(each, ordered)}" for key, each in value.items())
    elif isinstance(value, list):
        parts = [_identity(each, ordered) for each in value]
    else:
        return str(value)
    return repr(list(parts) if ordered else sorted(parts))


def _conflict(variable: Variable, choices: Sequence[Choice]) -> str:
    places = []
    for number, choice in enumerate(choices[:_VALUES_SHOWN]):
        shown = _shown(choice.value)
        if variable is CLOUD or len(shown) > _LONGEST_VALUE:
            shown = "another value" if number else "one value"
        places.append(f"{shown} on {some_hosts(choice.hosts)}")
    if len(choices) > _VALUES_SHOWN:
        places.append("other values on further hosts")
    return (
        f"{variable.name} holds for the whole fleet, but it has {', and '.join(places)}. "
        "Give these hosts the same value, or set it in only one place."
    )


def _shown(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_shown, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value)
