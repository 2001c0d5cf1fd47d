"""Checks the variables of all hosts before a job starts, and settles those that hold for the whole fleet."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Protocol

from ...module_utils._model.errors import GpuError
from ...module_utils._model.wording import some_hosts
from .agreement import Choice, agreed, is_blank, is_explicit
from .catalogue import probably_meant
from .fleet_variables import OF_THE_FLEET
from .variable import Variable

_MESSAGES_SHOWN = 20


class Source(Protocol):
    def names(self, host: str) -> Iterable[str]: ...

    def value(self, host: str, name: str) -> object:
        """None where it is not set. Raises UnreadableError if its template fails."""


class UnreadableError(GpuError):
    pass


class Complaints:
    """Each complaint is told once, with all the hosts that it concerns."""

    def __init__(self) -> None:
        self._hosts: dict[str, list[str]] = defaultdict(list)

    def add(self, complaint: object, *hosts: str) -> None:
        self._hosts[str(complaint)].extend(hosts)

    def lines(self) -> list[str]:
        lines = [f"{some_hosts(hosts)}: {text}" if hosts else text for text, hosts in self._hosts.items()]
        if len(lines) > _MESSAGES_SHOWN:
            return [*lines[:_MESSAGES_SHOWN], f"There are {len(lines) - _MESSAGES_SHOWN} more of these."]
        return lines


class Check:
    def __init__(self, source: Source, job: str, in_run: Collection[str]) -> None:
        self._source, self._job, self._in_run = source, job, in_run
        self.errors, self.warnings = Complaints(), Complaints()

    def settle(self, hosts: Sequence[str]) -> dict[str, Choice]:
        """By name, for the variables that the job reads."""
        choices = {}
        for variable in (each for each in OF_THE_FLEET if self._job in each.jobs):
            try:
                choices[variable.name] = agreed(variable, self._explicit_values(variable, hosts))
            except GpuError as error:
                self.errors.add(error)
        return choices

    def check_host(self, host: str, variables: Iterable[Variable], *, is_read: bool) -> None:
        """A mistake on a host that the run does not read holds up no other host."""
        for variable in (each for each in variables if self._job in each.jobs):
            try:
                if not is_blank(typed := self._source.value(host, variable.name)):
                    variable.parse(variable.name, typed)
            except GpuError as error:
                if host in self._in_run or (is_read and not isinstance(error, UnreadableError)):
                    self.errors.add(error, host)
                elif not isinstance(error, UnreadableError):
                    self.warnings.add(error, host)

    def look_for_misspellings(self, hosts: Sequence[str]) -> None:
        hosts_by_name = defaultdict(list)
        for host in hosts:
            for name in self._source.names(host):
                hosts_by_name[name].append(host)
        for name, holders in hosts_by_name.items():
            if meant := probably_meant(name):
                self.warnings.add(f"gpufleet.compute does not read {name}. Did you mean {meant}?", *holders)

    def _explicit_values(self, variable: Variable, hosts: Sequence[str]) -> dict[str, object]:
        found, unreadable = {}, {}
        for host in hosts:
            try:
                if is_explicit(variable, typed := self._source.value(host, variable.name)):
                    found[host] = variable.parse(variable.name, typed)
            except UnreadableError as error:
                unreadable[host] = error
            except GpuError as error:
                self.errors.add(error, host)
        # A template may need a fact, which only the hosts in the run have. The default never takes its place.
        for host, reason in unreadable.items():
            (self.warnings if found and host not in self._in_run else self.errors).add(reason, host)
        return found
