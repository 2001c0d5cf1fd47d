"""What holds for one use of a playbook or a role: its job, its hosts and the fleet's variables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from .._audit.outcome import AuditPolicy
from .._audit.policy import parse_acceptances, parse_fail_on
from .._maintenance.turn import Purpose
from .._steps.stages import Stage

_PROVISIONING = tuple(stage for stage in Stage if stage not in (Stage.REPAIR, Stage.CLEAN_UP))


@dataclass(frozen=True, kw_only=True)
class Job:
    name: str  # of the playbook or the role
    variables: str  # the job of _variables/catalogue.py whose variables it reads
    stages: tuple[Stage, ...] = ()  # those that it takes
    ends_with_audit: bool = False
    next_role: str | None = None
    purpose: Purpose | None = None  # of the turns that it gives to hosts
    needs_limit: bool = False  # whether it is refused for all computes at once
    chooses_hosts: bool = False  # whether it reads only the hosts that it needs, each by delegation

    @property
    def is_provisioning(self) -> bool:
        return self.variables in ("provision", "plan") or self.is_decommissioning

    @property
    def is_decommissioning(self) -> bool:
        return Stage.CLEAN_UP in self.stages

    @property
    def is_maintenance(self) -> bool:
        return self.purpose is not None and not self.is_provisioning

    @property
    def is_repair(self) -> bool:
        return Stage.REPAIR in self.stages

    @property
    def shown_stages(self) -> tuple[Stage, ...]:
        return self.stages or _PROVISIONING


JOBS = {
    job.name: job
    for job in (
        Job(
            name="provision",
            variables="provision",
            stages=_PROVISIONING,
            ends_with_audit=True,
            purpose=Purpose.PROVISION,
        ),
        Job(name="gpu_plan", variables="plan"),
        Job(name="gpu_host", variables="plan", stages=(Stage.HARDWARE,), next_role="gpu_nova"),
        Job(name="gpu_nova", variables="plan", stages=(Stage.COMPUTE, Stage.CONTROLLER), next_role="gpu_placement"),
        Job(name="gpu_placement", variables="plan", stages=(Stage.PLACEMENT,), next_role="gpu_flavors"),
        Job(name="gpu_flavors", variables="plan", stages=(Stage.FLAVORS,)),
        Job(
            name="repair",
            variables="repair",
            stages=(Stage.REPAIR, Stage.HARDWARE, Stage.COMPUTE),
            ends_with_audit=True,
        ),
        Job(name="audit", variables="audit", ends_with_audit=True),
        Job(name="verify", variables="verify"),
        Job(name="adopt", variables="adopt"),
        Job(name="explain", variables="explain", chooses_hosts=True),
        Job(name="drain", variables="drain", purpose=Purpose.DRAIN, needs_limit=True),
        Job(name="resume", variables="resume", purpose=Purpose.RESUME),
        Job(name="maintain", variables="maintain", purpose=Purpose.MAINTAIN),
        Job(name="gpu_maintain", variables="maintain", purpose=Purpose.MAINTAIN, needs_limit=True),
        Job(name="decommission", variables="decommission", stages=(*_PROVISIONING, Stage.CLEAN_UP), needs_limit=True),
    )
}


@dataclass(frozen=True, kw_only=True)
class Run:
    job: Job
    computes: tuple[str, ...]  # all that the inventory has
    controllers: tuple[str, ...]
    in_run: frozenset[str]
    settings: dict[str, Any]  # the variables that hold for the whole fleet, but for gpu_cloud
    has_cloud: bool
    cloud_host: str | None  # the host to take gpu_cloud from, where some hosts lack it
    is_reinstatement: bool = False
    reads_all_computes: bool = False  # also those outside the run, to which guests may move or whose cards count
    may_call_deployer: bool = False  # whether any of its hosts has gpu_nova_deployer_apply
    batch_sizes: Sequence[int | str] | None = None  # of a roll; None makes the hosts one batch

    @cached_property
    def hosts(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.computes, *self.controllers)))

    @cached_property
    def compute_names(self) -> frozenset[str]:
        return frozenset(self.computes)

    @property
    def other_controllers(self) -> list[str]:
        """Those outside the run are read too, because their aliases say what the flavors mean."""
        return sorted(name for name in self.controllers if name not in self.in_run)

    @cached_property
    def other_computes(self) -> tuple[str, ...]:
        return tuple(name for name in self.computes if name not in self.in_run) if self.reads_all_computes else ()

    @property
    def other_hosts(self) -> list[str]:
        return list(dict.fromkeys((*self.other_controllers, *self.other_computes)))

    @property
    def report_dir(self) -> str:
        return str(self.settings["gpu_report_dir"])

    @property
    def audit_policy(self) -> AuditPolicy:
        return AuditPolicy(
            fail_on=parse_fail_on(self.settings["gpu_audit_fail_on"]),
            acceptances=parse_acceptances(self.settings["gpu_audit_ignore"]),
            today=datetime.now(UTC).date(),
        )


def cloud_of(run: Run, variables: Mapping[str, Any], templar: Any) -> object:
    """The fleet's gpu_cloud, on whichever host it is set."""
    if run.cloud_host:
        return variables["hostvars"][run.cloud_host]["gpu_cloud"]
    return templar.template(variables["gpu_cloud"])
