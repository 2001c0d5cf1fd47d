"""The variables that say which hosts are computes, controllers and guests."""

from __future__ import annotations

from collections.abc import Container, Sequence

from ...module_utils._model.errors import GpuError
from ...module_utils._model.wording import some_hosts
from .ansible_source import AnsibleSource


def host_list(source: AnsibleSource, name: str, in_run: Sequence[str], inventory: Container[str]) -> dict[str, None]:
    """The hosts in order. Each task reads this variable on its own host, so all hosts must have the same list."""
    # Hosts with the same template are asked once, or the cost would be the square of their number.
    askers = {source.source_text(host, name): host for host in reversed(in_run)}
    lists = {host: _hosts(source.value(host, name), host, name, inventory) for host in askers.values()}
    first = lists[in_run[0]]
    if others := [host for host, hosts in lists.items() if hosts != first]:
        raise GpuError(
            f"{name} lists other hosts on {in_run[0]} than on {some_hosts(others)}. Set it once, in the play's vars."
        )
    return first


def _hosts(typed: object, host: str, name: str, inventory: Container[str]) -> dict[str, None]:
    if not isinstance(typed, list) or not all(isinstance(entry, str) for entry in typed):
        raise GpuError(f"{host}: {name} is {typed!r}. Give a list of hosts by their names in the inventory.")
    if unknown := [entry for entry in typed if entry not in inventory]:
        raise GpuError(f"{host}: {name} names {some_hosts(unknown)}. The inventory has no such host.")
    return dict.fromkeys(typed)
