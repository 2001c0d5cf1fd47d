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

    def set_fault(self, pattern: str, effect: str) -> None:
        if effect not in ("ignored", "hanging", *errno.errorcode.values()):
            raise LabError(f"{effect!r} is not the name of an errno, such as EIO.")
        self._faults[pattern] = effect
        self._changed.notify_all()

    def clear_faults(self) -> None:
        self._faults.clear()
        self._changed.notify_all()

    def record(self, path: str, value: str, outcome: str) -> None:
        """Journal a change that went through no file."""
        self.journal.append({"path": path, "value": value, "outcome": outcome})

    def perform(self, path: str, value: str, write: Callable[[str], None]) -> None:
        entry = {"path": path, "value": value, "outcome": "hanging"}
        self.journal.append(entry)
        self._changed.wait_for(lambda: self._fault(path) != "hanging")
        if fault := self._fault(path):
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
