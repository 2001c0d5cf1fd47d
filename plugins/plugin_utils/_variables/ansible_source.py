"""The variables that each host would have in the running task. `hostvars` lacks those of the play and the roles."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ansible.errors import AnsibleError

from .check import UnreadableError
from .fleet_variables import CLOUD


class AnsibleSource:
    def __init__(self, task: Any, templar: Any, known: Mapping[str, dict[str, Any]] | None = None) -> None:
        self._task, self._templar = task, templar
        self._variables: dict[str, dict[str, Any]] = dict(known or {})
        self._first_readings: dict[tuple[str, str], tuple[str, object]] = {}

    def names(self, host: str) -> Iterable[str]:
        return map(str, self._of(host))

    def source_text(self, host: str, name: str) -> str:
        """The value before templating."""
        return repr(self._of(host).get(name))

    def value(self, host: str, name: str) -> object:
        if name not in self._of(host):
            return None
        value = self._evaluate(host, name)
        first_host, first = self._first_readings.setdefault((name, self.source_text(host, name)), (host, value))
        # A template that reads the clock gives another value each time, although the hosts do not disagree.
        if value != first and self._evaluate(first_host, name) != first:
            return first
        return value

    def _evaluate(self, host: str, name: str) -> object:
        variables = self._of(host)
        try:
            return plain(self._templar.copy_with_new_env(available_variables=variables).template(variables[name]))
        except (AnsibleError, RecursionError) as error:
            # Ansible's message may quote the template, and that of the cloud may hold a password.
            reason = "" if name == CLOUD.name else f" Ansible says: {error}"
            raise UnreadableError(f"{name} has a template that fails. Check what it refers to.{reason}") from None

    def _of(self, host: str) -> dict[str, Any]:
        if host not in self._variables:
            manager = self._task.get_variable_manager()
            self._variables[host] = manager.get_vars(
                play=self._task.get_play(), host=manager._inventory.get_host(host), task=self._task
            )
        return self._variables[host]


def plain(value: object) -> object:
    """Without Ansible's own types. A date, and a value from a vault, become text."""
    if isinstance(value, Mapping):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, (list, tuple, set)):
        return [plain(each) for each in value]
    if value is None or isinstance(value, bool):
        return value
    return next((kind(value) for kind in (int, float) if isinstance(value, kind)), str(value))
