"""The last words of a run: what changed, what restarted, who is pending and why, and what to run next."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ...module_utils._model.wording import listing, some_hosts
from .._maintenance.summary import RollSummary
from .._steps.calls import CallHistory, helpful_calls, planned_call, why_unfinished
from .._steps.host import Reboot
from .._steps.journal import Journal
from .._steps.stages import HostSteps
from .._steps.step import Step

# By host, or under None for the cloud.
Texts = Mapping[str | None, Sequence[str]]


@dataclass(kw_only=True)
class Summary:
    playbook: str  # what the operator would run again
    next_role: str | None = None  # after a role that is used alone
    is_preview: bool = False
    is_decommissioning: bool = False
    unread: Sequence[str] = ()  # the hosts of the run that did not answer
    changed: Texts = field(default_factory=dict)
    restarted: Texts = field(default_factory=dict)
    irreversible: Texts = field(default_factory=dict)
    stopped: Texts = field(default_factory=dict)  # the guests that a reboot stops
    maintenance: Sequence[str] = ()  # the lines about hosts that were drained for their reboots
    pending: Texts = field(default_factory=dict)
    left_by_deployer: list[str] = field(default_factory=list)  # pending, although the run was to call it
    held: Texts = field(default_factory=dict)
    failed: Texts = field(default_factory=dict)
    audit: str | None = None
    has_findings: bool = False

    def add_journals(self, journals: Mapping[str | None, Journal]) -> None:
        self.changed = {name: journal.changed for name, journal in journals.items()}
        self.restarted = {name: journal.restarted for name, journal in journals.items()}
        self.stopped = {name: journal.stopped_guests for name, journal in journals.items()}

    def add_calls(
        self, steps: Mapping[str, HostSteps], journals: Mapping[str | None, Journal], history: CallHistory
    ) -> None:
        """What the calls of the deployer have changed, and why they have not finished a host."""
        changed, restarted, pending = dict(self.changed), dict(self.restarted), dict(self.pending)
        for name, own in steps.items():
            left, attempts = planned_call(own), journals[name].attempts
            done = helpful_calls(left, attempts)
            changed[name] = [*changed.get(name, ()), *(step.subject for step in done)]
            restarted[name] = [*restarted.get(name, ()), *(program for step in done for program in step.restarts)]
            if reason := why_unfinished(left, attempts, history):
                # If the run held the call back, the operator must not be told to make it.
                is_held_back = attempts and attempts[-1].error and not attempts[-1].was_called
                pending[name] = [reason] if is_held_back else [reason, *pending.get(name, ())]
                self.left_by_deployer.append(name)
        self.changed, self.restarted, self.pending = changed, restarted, pending

    def add_preview(self, steps: Mapping[str | None, Sequence[Step]]) -> None:
        self.changed = {name: [step.subject for step in own] for name, own in steps.items()}
        self.restarted = {name: [each for step in own for each in step.restarts] for name, own in steps.items()}
        self.stopped = {
            name: [guest for step in own if isinstance(step, Reboot) for guest in step.stopped_guests]
            for name, own in steps.items()
        }
        self.irreversible = {
            name: [step.describe() for step in own if step.irreversible_because] for name, own in steps.items()
        }

    def add_roll(self, roll: RollSummary) -> None:
        """In a preview, the plan of a host that is to be drained still says that it waits for its guests."""
        names = roll.schedule.order if self.is_preview else roll.rebooted
        self.changed = {**self.changed, **{name: ["the running kernel", *self.changed.get(name, ())] for name in names}}
        self.restarted = {
            **self.restarted,
            **{name: ["the whole host", *self.restarted.get(name, ())] for name in names},
        }
        if self.is_preview:
            self.pending = {name: texts for name, texts in self.pending.items() if name not in names}
            self.stopped = {name: texts for name, texts in self.stopped.items() if name not in names}
        else:
            self.maintenance = list(roll.what_happened())

    def lines(self) -> list[str]:
        changes, restarts = ("Would change", "Would restart") if self.is_preview else ("Changed", "Restarted")
        stops = "would stop" if self.is_preview else "has stopped"
        return [
            f"{changes}: {_in_one_line(self.changed)}.",
            f"{restarts}: {_in_one_line(self.restarted)}.",
            *self.maintenance,
            *_section(f"Guests that the reboot {stops}:", self.stopped),
            *_section("These steps cannot be undone:", self.irreversible),
            *([f"Left out, because they could not be read: {some_hosts(self.unread)}."] if self.unread else []),
            *_section("Pending:", self.pending),
            *_section("Held by guests:", self.held),
            *_section("Failed:", self.failed),
            *([f"Audit: {self.audit}"] if self.audit else []),
            f"Next: {self._next()}",
        ]

    def _next(self) -> str:
        again = f"run {self.playbook} again"
        if self.is_preview and any(self.changed.values()):
            return "to carry this out, run the same command without --check."
        if any(self.stopped.values()):
            return "start the stopped guests with `openstack server start ID`."
        if self.unread:
            return f"once those hosts can be read, {again}."
        if self.next_role and not self.is_preview and not any(self.pending.values()):
            return f"run the role gpufleet.compute.{self.next_role}, if your playbook does not do so next."
        if any(self.failed.values()):
            return f"remove the cause of each failure, and {again}."
        if self.left_by_deployer:
            return f"remove what keeps the deployer from applying its inputs, and {again}."
        if any(self.pending.values()):
            return f"do what the pending hosts need, and {again}."
        if any(self.held.values()):
            return f"once the guests have left the held cards, {again}."
        return self._next_when_done()

    def _next_when_done(self) -> str:
        if self.has_findings:
            return "apply the fixes for the findings, and run gpufleet.compute.audit."
        if self.is_decommissioning:
            return "take the hosts out of the group gpu_compute, or provision will set them up again."
        if any(self.changed.values()):
            return "prove that the guests have their GPUs with gpufleet.compute.verify."
        return "there is nothing to do."


def _in_one_line(texts: Texts) -> str:
    hosts = defaultdict(list)
    for name, own in texts.items():
        if own:
            hosts[listing(dict.fromkeys(own))].append(name)
    parts = (f"{text} on {some_hosts(_named(names))}" if any(names) else text for text, names in hosts.items())
    return "; ".join(parts) or "nothing"


def _section(title: str, texts: Texts) -> Iterator[str]:
    hosts = defaultdict(list)
    for name, own in texts.items():
        for text in dict.fromkeys(own):
            hosts[text].append(name)
    if hosts:
        yield title
    yield from (f"  {', '.join(_named(names))}: {text}" for text, names in hosts.items())


def _named(names: Iterable[str | None]) -> list[str]:
    return [name or "the cloud" for name in names]
