"""What a run has done so far on one host, or in the cloud."""

from __future__ import annotations

from dataclasses import dataclass, field

from .calls import Attempt
from .step import Step


@dataclass(kw_only=True)
class Journal:
    rounds: list[tuple[Step, ...]] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)  # to have the deployer apply its inputs
    changed: list[str] = field(default_factory=list)  # the subjects of the steps that changed something
    restarted: list[str] = field(default_factory=list)
    stopped_guests: list[str] = field(default_factory=list)  # by a reboot
    failures: list[str] = field(default_factory=list)  # those of a repair, which goes on to its audit
    has_given_up: bool = False  # whether a failure rules out the steps of the later stages
