"""PCI addresses. Everywhere else they are text in the kernel's spelling, such as 0000:41:00.0."""

from __future__ import annotations

import re

from .errors import GpuError

_ADDRESS = re.compile(r"(?:([0-9a-f]{1,8}):)?([0-9a-f]{1,2}):([01]?[0-9a-f])\.([0-7])")


def is_address(text: str) -> bool:
    return _ADDRESS.fullmatch(text.strip().lower()) is not None


def parse_address(value: object) -> str:
    """Accept any letter case, a missing domain, and the eight-digit domain of nvidia-smi."""
    text = str(value).strip().lower()
    # Ansible turns a number into text before a module sees it.
    if re.fullmatch(r"\d{1,20}\.\d+", text):
        raise GpuError(f'YAML read an address as the number {text}. Quote it, as in "{_before_yaml(text)}".')
    match = _ADDRESS.fullmatch(text)
    if not match:
        raise GpuError(f'{str(value)!r} is not a PCI address such as "0000:41:00.0".')
    return format_address(*(int(field or "0", 16) for field in match.groups()))


def format_address(domain: int, bus: int, slot: int, function: int) -> str:
    return f"{domain:04x}:{bus:02x}:{slot:02x}.{function:x}"


def address_fields(address: str) -> tuple[int, ...]:
    """Domain, bus, slot and function. Also the sort key, since domains differ in length."""
    return tuple(int(field, 16) for field in re.split("[:.]", address))


def bus_of(address: str) -> str:
    """With its domain. A card's VFs are on its bus, which is all that is known of them while they are off."""
    return address.rpartition(":")[0]


def _before_yaml(number: str) -> str:
    """YAML 1.1 reads digits between colons in base 60."""
    whole, function = number.split(".")
    rest, slot = divmod(int(whole), 60)
    domain, bus = divmod(rest, 60)
    return f"{domain:04d}:{bus:02d}:{slot:02d}.{function[0]}"
