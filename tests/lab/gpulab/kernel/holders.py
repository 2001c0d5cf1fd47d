"""Who has a device open, and what happens to them when it is taken away."""

import threading
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Holder:
    name: str
    # QEMU gives a device up when the kernel asks. A holder without this callback never does.
    unplug: Callable[[str], None] | None = None


class Holders:
    def __init__(self, changed: threading.Condition) -> None:
        self._changed = changed
        self._by_device: dict[str, Holder] = {}
        self.losses: list[dict[str, str]] = []

    def of(self, device: str) -> Holder | None:
        return self._by_device.get(device)

    def take(self, device: str, holder: Holder) -> None:
        self._by_device[device] = holder

    def release(self, device: str) -> None:
        self._by_device.pop(device, None)
        self._changed.notify_all()

    def evict(self, device: str, cause: str) -> None:
        """The kernel never refuses to take a busy device: it asks the holder to let go, and blocks until it has."""
        holder = self.of(device)
        if holder is None:
            return
        self.losses.append({"holder": holder.name, "device": device, "cause": cause})
        if holder.unplug:
            holder.unplug(device)
        self._changed.wait_for(lambda: device not in self._by_device)
