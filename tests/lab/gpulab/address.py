"""PCI addresses."""

import re
from typing import NamedTuple, Self

_FORM = re.compile(r"(?:([0-9a-f]{4,8}):)?([0-9a-f]{2}):([01][0-9a-f])\.([0-7])", re.IGNORECASE)


class Address(NamedTuple):
    domain: int
    bus: int
    slot: int
    function: int

    @classmethod
    def parse(cls, text: str) -> Self:
        match = _FORM.fullmatch(text)
        if not match:
            raise ValueError(f"{text!r} is not a PCI address such as 0000:41:00.0")
        return cls(*(int(part, 16) for part in match.groups("0")))

    def __str__(self) -> str:
        return f"{self.domain:04x}:{self.bus:02x}:{self.slot:02x}.{self.function:x}"

    def plus(self, functions: int) -> "Address":
        """Count on in routing ids, as SR-IOV does: functions carry into slots, and slots into buses."""
        routing_id = (self.bus << 8 | self.slot << 3 | self.function) + functions
        return Address(self.domain, routing_id >> 8, routing_id >> 3 & 0x1F, routing_id & 7)

    def xml(self) -> str:
        return (
            f"<address domain='0x{self.domain:04x}' bus='0x{self.bus:02x}' "
            f"slot='0x{self.slot:02x}' function='0x{self.function:x}'/>"
        )
