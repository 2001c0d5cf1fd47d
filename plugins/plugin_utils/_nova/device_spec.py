"""[pci] device_spec, parsed and matched as Nova does."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ...module_utils._model.address import address_fields, format_address
from ...module_utils._model.bounds import load_json
from ...module_utils._model.errors import GpuError
from ...module_utils._model.hardware import Function, HostFacts

MATCHING_KEYS = ("vendor_id", "product_id", "address", "devname")
LARGEST_DOMAIN = 0xFFFF
KERNEL_SPELLING = re.compile(r"[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")

_ANY = ".*"
_LONGEST_PATTERN, _MOST_GROUPS = 200, 3
_CHARACTERS = r"(?:[\w.]|\[[\w-]+\])+"
_PLAIN_GROUP = re.compile(rf"(?<!\\)\((?:\?:)?{_CHARACTERS}(?:\|{_CHARACTERS})*\)")  # such as (3b|8[89])
_TRUE, _FALSE = ("1", "t", "true", "on", "y", "yes"), ("0", "f", "false", "off", "n", "no")
_FIELDS = {"domain": (LARGEST_DOMAIN, 4), "bus": (0xFF, 2), "slot": (0x1F, 2), "function": (7, 1)}  # maximum, width


@dataclass(frozen=True)
class DeviceSpec:
    entry: dict[str, Any]  # as written
    vendor_id: str | None
    product_id: str | None
    patterns: tuple[str, ...]  # for domain, bus, slot and function; each is anchored at its start only

    @property
    def tags(self) -> dict[str, Any]:
        return {key: value for key, value in self.entry.items() if key not in MATCHING_KEYS}

    @property
    def is_neutrons(self) -> bool:
        """With a null one, as for tunnelled networks, Nova reports the device like any other."""
        return bool(self.entry.get("physical_network"))

    @cached_property
    def address(self) -> str | None:
        """The one address that it names, if it is no pattern."""
        if all(re.fullmatch("[0-9a-fA-F]+", pattern) for pattern in self.patterns):
            return format_address(*(int(pattern, 16) for pattern in self.patterns))
        return None

    def matches(self, function: Function) -> bool:
        """A devname names a network interface, so it matches no GPU."""
        if self.entry.get("devname") or not is_visible_to_nova(function.address):
            return False
        if self.vendor_id not in (None, function.vendor_id) or self.product_id not in (None, function.product_id):
            return False
        # The complete address of a PF stands for its VFs too.
        through_pf = self._spelling == function.physfn
        return through_pf or all(map(re.match, self.patterns, re.split("[:.]", function.address)))

    def matched_in(self, facts: HostFacts) -> list[Function]:
        """A host can have a line for each of hundreds of VFs, so a complete address is looked up."""
        if not KERNEL_SPELLING.fullmatch(self._spelling):
            return list(filter(self.matches, facts.functions))
        named = [facts.functions_by_address.get(self._spelling), *facts.vfs_by_pf.get(self._spelling, ())]
        return [function for function in named if function and self.matches(function)]

    @cached_property
    def _spelling(self) -> str:
        return "{}:{}:{}.{}".format(*self.patterns)


def is_visible_to_nova(address: str) -> bool:
    return address_fields(address)[0] <= LARGEST_DOMAIN


def device_type(function: Function) -> str:
    """The SR-IOV capability alone makes a type-PF, even with no VF on."""
    return "type-VF" if function.physfn else "type-PF" if function.total_vfs else "type-PCI"


def as_boolean(value: object) -> bool | None:
    """None for what Nova takes as neither."""
    text = str(value).strip().lower()
    return True if text in _TRUE else False if text in _FALSE else None


def parse_line(line: str) -> list[DeviceSpec]:
    """Raises where Nova would refuse to start."""
    try:
        value = load_json(line)
    except ValueError:
        raise GpuError("it is not strict JSON") from None
    entries = value if isinstance(value, list) else [value]
    if not all(isinstance(entry, dict) for entry in entries):
        raise GpuError("it is neither an object nor a list of objects")
    return [parse_entry(entry) for entry in entries]


def valid_specs(lines: Iterable[str]) -> list[DeviceSpec]:
    specs = []
    for line in lines:
        with contextlib.suppress(GpuError):
            specs += parse_line(line)
    return specs


def parse_entry(entry: dict[str, Any]) -> DeviceSpec:
    if entry.get("address") and entry.get("devname"):
        raise GpuError("it has both address and devname")
    typed = entry.get("vendor_id", "*")
    vendor = _hex("vendor_id", typed.strip() if isinstance(typed, str) else typed, 0xFFFF, 4)
    product = _hex("product_id", entry.get("product_id", "*"), 0xFFFF, 4)
    return DeviceSpec(entry, vendor, product, _address_patterns(entry.get("address") or ""))


def _address_patterns(address: object) -> tuple[str, ...]:
    if isinstance(address, dict):
        return tuple(_expression(address.get(field, _ANY)) for field in _FIELDS)
    if not isinstance(address, str) or address.partition(".")[0].count(":") > 2:
        raise GpuError("its address is not of the form domain:bus:slot.function")
    head, _, function = address.partition(".")
    typed = [
        *(field.strip() or "*" for field in ["", "", *head.split(":")][-3:]),
        function.strip() if function else "*",
    ]
    return tuple(_hex(name, text, *_FIELDS[name]) or _ANY for name, text in zip(_FIELDS, typed, strict=True))


def _expression(typed: Any) -> str:
    if isinstance(typed, str) and _is_too_intricate(typed):
        raise GpuError(
            "its address holds a regular expression that is too intricate to check. "
            f"Keep to {_LONGEST_PATTERN} characters, and to plain groups such as (3b|8[89])"
        )
    try:
        return str(re.compile(typed).pattern)
    except (re.error, OverflowError, TypeError, ValueError):
        raise GpuError("its address holds something that is no regular expression") from None


def _is_too_intricate(pattern: str) -> bool:
    """Even against four digits, groups that can match nothing can backtrack for years. A plain one uses up a digit."""
    if len(pattern) > _LONGEST_PATTERN:
        return True
    rest = _PLAIN_GROUP.sub(".", pattern)
    return rest.count("(") > _MOST_GROUPS or "){" in rest


def _hex(name: str, text: Any, maximum: int, width: int) -> str | None:
    if text == "*":
        return None
    try:
        number = int(text, 16)
    except (TypeError, ValueError):
        raise GpuError(f"its {name} {text!r} is not hexadecimal text") from None
    if number > maximum:
        raise GpuError(f"its {name} {text!r} is above {maximum:x}")
    return f"{number:0{width}x}"
