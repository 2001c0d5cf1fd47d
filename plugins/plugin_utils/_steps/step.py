"""What every step of a run has. A step is a value: a preview describes it, and a real run applies it to a target."""

from __future__ import annotations

import abc
from dataclasses import dataclass
from typing import ClassVar

from .target import Target


@dataclass(frozen=True, kw_only=True)
class Step(abc.ABC):
    # What the summary says has changed, such as "cards".
    subject: ClassVar[str]
    # Whether the step runs each time, because only its module can tell if there is something to change.
    is_routine: ClassVar[bool] = False

    @abc.abstractmethod
    def describe(self) -> str:
        """Say what the step does. The text names no host, so that equal hosts are shown together."""

    @abc.abstractmethod
    def run(self, target: Target) -> None:
        """Carry the step out, or raise a GpuError."""

    @property
    def restarts(self) -> tuple[str, ...]:
        """The services that the step restarts."""
        return ()

    @property
    def irreversible_because(self) -> str | None:
        return None

    @property
    def runs_alone(self) -> bool:
        """Whether the other hosts must wait meanwhile, and stop if the step fails."""
        return False

    def __str__(self) -> str:
        text = self.describe()
        if self.restarts:
            text += f" [restarts {', '.join(self.restarts)}]"
        if self.irreversible_because:
            text += f" [cannot be undone: {self.irreversible_because}]"
        return text
