"""Every write to the virtual files: journalled, and spoiled where a test has asked for that."""

import errno
import threading
from collections.abc import Callable
from fnmatch import fnmatchcase

from gpulab.errors import LabError
from gpulab.kernel.devices import refusal


class Writes:
    def __init__(self, changed: threading.Condition) -> None:
        self._changed = changed
        self._faults: dict[str, str] = {}
        self.journal: list[dict[str, str]] = []
        self.changes: list[str] = []
        self._faults_by_number: dict[int, str] = {}

    def set_fault(self, pattern: str, effect: str) -> None:
        self._faults[pattern] = _checked(effect)
        self._changed.notify_all()

    def spoil_change(self, number: int, effect: str) -> None:
        self._faults_by_number[number] = _checked(effect)
        self._changed.notify_all()

    def clear_faults(self) -> None:
        self._faults.clear()
        self._faults_by_number.clear()
        self._changed.notify_all()

    def forget(self) -> None:
        self.journal.clear()
        self.changes.clear()

    def admit(self, change: str, path: str = "") -> str | None:
        """Count a change that is about to be made, wait while it hangs, and return the fault that it meets."""
        number = len(self.changes)
        self.changes.append(change)

        def fault() -> str | None:
            return self._faults_by_number.get(number) or self._fault(path or change)

        self._changed.wait_for(lambda: fault() != "hanging")
        return fault()

    def record(self, path: str, value: str, outcome: str) -> None:
        """Journal a change that went through no file."""
        self.journal.append({"path": path, "value": value, "outcome": outcome})

    def perform(self, path: str, value: str, write: Callable[[str], None]) -> None:
        entry = {"path": path, "value": value, "outcome": "hanging"}
        self.journal.append(entry)
        if fault := self.admit(f"{path}={value}", path):
            entry["outcome"] = fault
            if fault == "ignored":
                return
            raise refusal(fault)
        try:
            write(value)
        except OSError as error:
            entry["outcome"] = errno.errorcode[error.errno or errno.EINVAL]
            raise
        entry["outcome"] = "ok"

    def _fault(self, path: str) -> str | None:
        return next((effect for pattern, effect in self._faults.items() if fnmatchcase(path, pattern)), None)


def _checked(effect: str) -> str:
    if effect not in ("ignored", "hanging", *errno.errorcode.values()):
        raise LabError(f"{effect!r} is not the name of an errno, such as EIO.")
    return effect
