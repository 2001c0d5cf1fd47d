"""The hosts that `provision` drains before it reboots them."""

from __future__ import annotations

from collections.abc import Mapping

from .._config.host_config import HostConfig
from .._config.host_options import parse_host_options
from .._maintenance.turn import Purpose, Work, has_rebooted
from .._plan.fleet.plan import FleetPlan


def works_of(plan: FleetPlan, configs: Mapping[str, HostConfig]) -> dict[str, Work]:
    """An idle host is among them too, because the guests of the others may come to it."""
    works = {}
    for host in plan.scope.hosts:
        name, facts, needed = host.survey.name, host.survey.facts, host.preparation
        moves, options = configs[name].drain_moves, parse_host_options(configs[name].host_options or {})
        if facts is None or moves is None or host.root is None or name in plan.holds:
            continue
        roll = facts.maintenance.roll
        if roll and roll.playbook != Purpose.PROVISION.value:
            continue
        if (needed.needs_reboot and options.reboot) or has_rebooted(facts.maintenance, facts):
            driver = options.driver if needed.new_driver else None
            works[name] = Work(moves=moves, driver=driver, sets_kernel_arguments=needed.sets_arguments, aim=needed.aim)
    return works
