"""Nova's planned settings, judged as the audit judges the present ones."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from ....module_utils._model.hardware import HostFacts
from ....module_utils._model.nova import NovaChange, RejectedValue, Service, ServiceConfig, Settings
from ....module_utils._model.wording import listing
from ....module_utils._nova_conf import options
from ....module_utils._nova_conf.environment import overriding
from ....module_utils._nova_conf.merge import apply_change
from ..._fleet.survey import Survey
from ..._nova import fatal
from ..._nova.fatal import Fault
from ..host.plan import HostPlan
from .scope import PlanScope, about


@dataclass
class Verdict:
    refusals: dict[str, str] = field(default_factory=dict)  # by host, the first thing that the plan would break
    # By host, an error that was there before. It refuses nothing, but a restart into it would stop a service.
    holds: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Planned:
    """One service, with the changes that it is to get."""

    survey: Survey
    config: ServiceConfig
    host: HostPlan | None  # for a nova-compute
    changes: list[NovaChange]

    @cached_property
    def settings(self) -> Settings:
        settings = self.config.settings
        for change in self.changes:
            settings = apply_change(settings, change, self.config.service, self.survey.release.major)
        return settings

    @property
    def restarts(self) -> bool:
        withdraws = bool(self.host and (self.host.withdrawal.offers or self.host.withdrawal.providers))
        return self.settings != self.config.settings or self.config.restart_pending or (withdraws and self.config.stale)

    def faults_now(self) -> Iterator[Fault]:
        return self._faults(self.config.settings, self.host.now.facts if self.host else None)

    def faults(self) -> Iterator[Fault]:
        return self._faults(self.settings, _planned_facts(self.host) if self.host else None)

    def faults_if_unchanged(self, flag: str) -> Iterator[Fault]:
        """Those that remain if the plan leaves this one option as it is."""
        settings = replace(self.settings, **{flag: getattr(self.config.settings, flag)})
        return self._faults(settings, _planned_facts(self.host) if self.host else None)

    def _faults(self, settings: Settings, facts: HostFacts | None) -> Iterator[Fault]:
        release = self.survey.release
        yield from fatal.faults_in_settings(self.config.service, settings, release, self.config.scheduling)
        if self.host and facts:
            yield from fatal.faults_with_host(settings, facts, release)
            yield from fatal.faults_with_providers(settings, self.host.now.providers, release)


def judge_settings(
    scope: PlanScope, compute_changes: Mapping[str, NovaChange], controller_changes: Mapping[str, NovaChange]
) -> Verdict:
    """Both mappings are by host."""
    verdict, hosts = Verdict(), {host.survey.name: host for host in scope.hosts}
    surveys = {survey.name: survey for survey in (*scope.controllers, *(host.survey for host in scope.hosts))}
    for name, survey in surveys.items():
        with about(name):
            for config in survey.nova.services:
                # The controllers' change also goes to a nova-compute that shares their host.
                is_compute = config.service is Service.COMPUTE
                changes = (compute_changes.get(name) if is_compute else None, controller_changes.get(name))
                planned = _Planned(survey, config, hosts.get(name) if is_compute else None, [*filter(None, changes)])
                if not config.error and planned.restarts:
                    _judge_service(planned, verdict)
    verdict.warnings = list(dict.fromkeys(verdict.warnings))
    return verdict


def _judge_service(planned: _Planned, verdict: Verdict) -> None:
    survey, config, program = planned.survey, planned.config, planned.config.service.program
    is_restarted_by_us = survey.writes_nova or survey.call_options is not None
    variables = [line.file.removeprefix("$") for line in config.overrides]
    if fixed := overriding(variables, config.settings, planned.settings, survey.release.major):
        verdict.refusals.setdefault(
            survey.name,
            f"the environment of {program} has {listing(fixed)}, which overrides the planned files. "
            f"Move that value into nova.conf, and restart {program}.",
        )
    earlier = {fault.key for fault in planned.faults_now()}
    for fault in planned.faults():
        place = f"`{fault.option.name} = {fault.value}`" if fault.value else f"its {fault.option.name}"
        problem = f"{place}: {fault.reason}. {fault.remedy}"
        effect = "would not start with" if fault.stops else "would refuse every alias because of"
        if fault.key not in earlier:
            verdict.refusals.setdefault(survey.name, f"{program} {effect} {problem}.{_turned_on(fault, planned)}")
        elif fault.stops and config.running and is_restarted_by_us:
            verdict.holds.setdefault(survey.name, f"{program} needs a restart, and {effect} {problem}, and run again.")
        else:
            verdict.warnings.append(f"{survey.name}: {program} has an error from before this run, in {problem}.")
    for rejected in _still_rejected(config, planned.changes):
        line = rejected.line
        text = f"{program} rejects `{line.name} = {line.value}` in {line.file}. {rejected.reason} Correct it"
        if is_restarted_by_us:
            verdict.holds.setdefault(survey.name, f"{text}, and run again.")
        else:
            verdict.warnings.append(f"{survey.name}: {text} before its next restart.")
    knows_qemu = not planned.host or planned.host.now.facts.libvirt.qemu_version
    if not knows_qemu and fatal.needs_new_hypervisor(planned.settings, survey.release):
        verdict.warnings.append(
            f"{survey.name}: QEMU's version is not known. With live_migratable in a device_spec, "
            f"nova-compute starts only on {fatal.NEW_HYPERVISOR} or later."
        )


def _planned_facts(host: HostPlan) -> HostFacts:
    """Without the VFs that the plan turns off, which the line of their whole card would match too."""
    whole = {card.layout.address for card in host.cards if not (card.blocked or card.layout.sriov)}
    functions = tuple(function for function in host.now.facts.functions if function.physfn not in whole)
    return replace(host.now.facts, functions=functions)


def _turned_on(fault: Fault, planned: _Planned) -> str:
    """A note for a line that was harmless until PCI in Placement."""
    flags = (options.REPORT_IN_PLACEMENT.name, options.PCI_IN_PLACEMENT.name)
    causes = [flag for flag in flags if fault.key not in {each.key for each in planned.faults_if_unchanged(flag)}]
    return "".join(f" This run would turn {flag} on." for flag in causes)


def _still_rejected(config: ServiceConfig, changes: list[NovaChange]) -> list[RejectedValue]:
    """A change writes some options anew, whatever they held."""

    def is_rewritten(rejected: RejectedValue, change: NovaChange) -> bool:
        line = rejected.line
        if not line.line:  # it is in the environment
            return False
        if line.name in (options.REPORT_IN_PLACEMENT.name, options.PCI_IN_PLACEMENT.name):
            return getattr(change, line.name) is not None
        types = (*(section.type for section in change.mdev_types), *change.remove_mdev_types)
        return line.section.lower().partition("_")[2] in map(str.lower, types)

    return [each for each in config.rejected if not any(is_rewritten(each, change) for change in changes)]
