"""What the commands of the deployers that run Ansible have in common."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Sequence

from ...module_utils._model.nova import Service
from .change import DeployerChange, Destination


def hosts_of(changes: Sequence[DeployerChange]) -> list[str]:
    """By the deployer's names for them."""
    return list(dict.fromkeys(each.destination.name for each in changes))


def newest_known_major(changes: Sequence[DeployerChange]) -> int | None:
    """Of the hosts' releases of Nova. It tells the deployer's release, because that is upgraded before any host."""
    return max((each.major for each in changes if not each.major_is_assumed), default=None)


def concerns_nova(changes: Sequence[DeployerChange]) -> bool:
    return any(running.service is not Service.PLACEMENT for each in changes for running in each.services)


def concerns_placement(changes: Sequence[DeployerChange]) -> bool:
    limited = (each for each in changes if each.change.placement_limits)
    return any(running.service is Service.PLACEMENT for each in limited for running in each.services)


def for_a_shell(argument_lists: Iterable[Sequence[str]], destination: Destination) -> str:
    """One line for the operator to run, with their own arguments as they typed them."""
    return " && ".join(f"{shlex.join(words)} {destination.arguments}".strip() for words in argument_lists)
