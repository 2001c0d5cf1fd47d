"""The order of the steps. Hardware is added before it is offered, and withdrawn before it changes."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

from ...module_utils._cards.reconcile import layout_after
from ...module_utils._model.cloud import Provider
from ...module_utils._model.layout import Layout
from ...module_utils._model.nova import NovaChange, Service
from .._deployers.change import DeployerChange
from .._fleet.survey import CONTROLLER_SERVICES, Survey
from .._nova.names import provider_device
from .._steps.cloud import AwaitProviders, EndLeftoverPause, FenceProviders, RetireProviders, SetFlavors
from .._steps.decommissioning import DeleteClassesAndTraits, RemoveTraces, RetireService
from .._steps.fabric import RecordModuleIds, ReleaseBoard, SplitBoard
from .._steps.host import (
    EndQuarantine,
    InstallBootUnit,
    InstallDriver,
    LayOutCards,
    Reboot,
    RecordQuarantine,
    SetUpKernel,
)
from .._steps.nova import ConfigureCompute, ConfigureController, Pause, WriteDeployerInputs
from .._steps.stages import FleetSteps, HostSteps, Pending, PendingReason, Stage
from .._steps.step import Step
from .._steps.target import ComputeService, NovaEdit
from . import summaries
from .deployer_calls import calls_for
from .fleet.deployer_changes import DeployerChanges, waits_to_withdraw
from .fleet.leftovers import Leftovers
from .fleet.plan import FleetPlan, needs
from .host.leaving import keeps_other_devices
from .host.plan import HostPlan
from .pending import compute_pending, controller_pending
from .providers import expected_providers
from .ready_flavors import flavor_steps
from .sharing_steps import around_flavors, joining_steps

InputsTest = Callable[[DeployerChange], bool]


def sequence(
    plan: FleetPlan, *, boot_code: str = "", check_mode: bool = False, is_written: InputsTest = lambda _: True
) -> FleetSteps:
    """`boot_code` is the digest of the archive that the boot unit should run.

    `is_written` tells whether a deployer's inputs hold a change already.
    """
    deployers = DeployerChanges(plan)
    computes = {host.survey.name: _ComputeSequence(plan, host, deployers, boot_code) for host in plan.scope.hosts}
    changing = {name for name, compute in computes.items() if compute.card_steps}
    # A preview cannot wait for the cards, so it shows the inputs that follow them.
    unready = () if check_mode else deployers.waiting_for_cards(changing)
    joining = joining_steps(plan)
    hosts = {
        name: compute.steps(joining.get(name), is_written, writes_inputs=name not in unready)
        for name, compute in computes.items()
    }
    waiting = {name for name, steps in hosts.items() if not all(each.holds_up_only_a_card for each in steps.pending)}

    controllers_wait = False
    for survey in plan.scope.controllers:
        pause = computes[survey.name].pause if survey.name in computes else Pause(service=None)
        pending = controller_pending(plan, survey, deployers)
        controllers_wait |= bool(pending)
        own = hosts.get(survey.name, HostSteps())
        control = tuple(_controller_steps(plan, survey, deployers, pause, waits=bool(pending)))
        inputs = deployers.due_for_controller(survey) if _waits_for_deployer(pending) else None
        calls = tuple(calls_for(survey, inputs, pause))
        hosts[survey.name] = replace(
            own,
            by_stage={**own.by_stage, Stage.CONTROLLER: control, Stage.CONTROLLER_DEPLOYER: calls},
            pending=tuple({each.text: each for each in (*own.pending, *pending)}.values()),
        )

    for name, reason in plan.refusals.items():
        hosts[name] = HostSteps(refusal=reason)
    for name, reason in plan.postponed.items():
        own = hosts.get(name, HostSteps())
        hosts[name] = replace(own, pending=(Pending(PendingReason.CELL_DOWN, reason), *own.pending))
    flavors = flavor_steps(plan, waiting, controllers_wait=controllers_wait)
    if plan.leftovers and not waiting:
        flavors += tuple(_leftover_steps(plan.leftovers))
    return FleetSteps(hosts=hosts, cloud=HostSteps(by_stage={Stage.FLAVORS: around_flavors(plan, flavors, waiting)}))


class _ComputeSequence:
    """The steps of one compute host."""

    def __init__(self, plan: FleetPlan, host: HostPlan, deployers: DeployerChanges, boot_code: str) -> None:
        self._plan, self._host, self._deployers, self._boot_code = plan, host, deployers, boot_code
        self._survey = host.survey
        self._is_held_back = host.survey.name in plan.holds
        self._prepares = host.preparation.is_needed and not self._is_held_back
        self._may_change = not (self._prepares or self._is_held_back or waits_to_withdraw(host))
        self.pause = _pause(plan, host)
        self.card_steps = () if self._prepares else self._card_steps()

    def steps(self, isolation: Step | None, is_written: InputsTest, *, writes_inputs: bool) -> HostSteps:
        pending = compute_pending(self._plan, self._host, self._deployers)
        offers = self._may_change and all(each.holds_up_only_a_card for each in pending)
        held = (f"{card.layout.address} is left as it is. {card.trouble}" for card in self._host.held_cards)
        return HostSteps(
            by_stage={
                Stage.HARDWARE: tuple(self._hardware()),
                Stage.COMPUTE: (*([isolation] if isolation else []), *self._compute(writes_inputs)),
                Stage.DEPLOYER: tuple(self._deployer(pending, is_written)) if writes_inputs else (),
                Stage.PLACEMENT: tuple(self._placement()) if offers else (),
                Stage.CLEAN_UP: tuple(self._clean_up()) if offers and not self._host.held_cards else (),
            },
            changes_cards=bool(self.card_steps),
            pending=pending,
            held=() if self._prepares else tuple(held),
        )

    def _hardware(self) -> Iterator[Step]:
        needed = self._host.preparation
        if self._prepares and (needed.sets_arguments or needed.unsafe_interrupts is not None):
            yield SetUpKernel(turns_iommu_on=needed.sets_arguments, allow_unsafe_interrupts=needed.unsafe_interrupts)
        if self._prepares and needed.install:
            yield InstallDriver(driver=needed.install)
        yield from self.card_steps
        yield from self._boot_unit()
        if self._prepares and needed.needs_reboot and not needed.obstacle:
            is_controller = self._survey.name in self._plan.controller_changes
            yield Reboot(aim=needed.aim, is_controller=is_controller, stopped_guests=needed.stopped_guests)

    def _card_steps(self) -> tuple[Step, ...]:
        steps = tuple(self._withdraw_and_change())
        # The last two kinds do not call for a round by themselves.
        is_needed = self._closes_providers() or any(
            not isinstance(step, (FenceProviders, WriteDeployerInputs)) for step in steps
        )
        return steps if is_needed else ()

    def _withdraw_and_change(self) -> Iterator[Step]:
        """Nothing can be scheduled on a device by the time that its card changes."""
        host, withdrawal = self._host, self._host.withdrawal
        if (idle := self._to_fence()) or withdrawal.draining or withdrawal.unfenced:
            yield FenceProviders(
                idle=_names(idle), in_use=_names(withdrawal.draining), to_lift=_names(withdrawal.unfenced)
            )
        if host.quarantine.unsaved:
            yield RecordQuarantine(records=tuple(host.quarantine.unsaved))
        if self._withdraws_from_nova():
            step = self._configure_compute(host.interim, restart_stale=self._may_change)
            yield replace(step, summary=summaries.of_withdrawal(host) or step.summary)
        # The inputs may hold an offer that was never applied, so these come before any change of cards.
        if interim := self._deployers.for_compute(host, interim=True):
            yield _write_inputs(self._survey, interim)
        if not self._may_change:
            return
        if withdrawal.providers:
            yield RetireProviders(names=_names(withdrawal.providers), pause=self.pause)
        yield from self._change_cards()

    def _change_cards(self) -> Iterator[Step]:
        """A GPU tells its module id only on NVIDIA's driver, and Fabric Manager needs the switches back on theirs."""
        host, board = self._host, self._host.board
        if board.releases:
            yield ReleaseBoard()
        if board.unrecorded:
            yield RecordModuleIds(gpus=board.unrecorded)
        layouts = tuple(card.layout for card in host.cards if not card.blocked)
        saved = host.now.facts.saved_layout or Layout()
        if host.work.steps or board.unrecorded or layout_after(saved, layouts) != saved:
            yield LayOutCards(layouts=layouts, summary=summaries.of_cards(host))
        if board.splits and board.size:
            yield SplitBoard(gpus=board.gpus, size=board.size, starts_fabric_manager=board.starts_fabric_manager)

    def _to_fence(self) -> Sequence[Provider]:
        """On a host that is held back, cards that are out of service are closed all the same."""
        host = self._host
        if not self._is_held_back:
            return host.withdrawal.fenced
        troubled = {card.layout.address for card in host.cards if card.trouble}
        devices = ((provider, provider_device(provider)) for provider in host.withdrawal.fenced)
        return [provider for provider, device in devices if device and host.now.facts.pf_of(device[1]) in troubled]

    def _closes_providers(self) -> bool:
        withdrawal = self._host.withdrawal
        return bool(withdrawal.draining or withdrawal.unfenced) or any(each.is_open for each in self._to_fence())

    def _withdraws_from_nova(self) -> bool:
        withdrawal, compute = self._host.withdrawal, self._survey.nova.config(Service.COMPUTE)
        if self._is_held_back or not self._survey.writes_nova:
            return False
        # After an edit without a restart, nova-compute may still offer what its files no longer do.
        runs_on_old_files = bool(compute and (compute.restart_pending or compute.stale))
        return bool(withdrawal.offers) or (self._may_change and bool(withdrawal.providers) and runs_on_old_files)

    def _boot_unit(self) -> Iterator[Step]:
        unit = self._host.now.facts.boot_unit
        if unit is None or self._survey.has_no_pools:
            return
        layouts = next((step.layouts for step in self.card_steps if isinstance(step, LayOutCards)), ())
        if layouts or unit.outdated or (unit.enabled and unit.code != self._boot_code):
            yield InstallBootUnit(planned_cards=layouts)

    def _compute(self, writes_inputs: bool) -> Iterator[Step]:
        change = self._plan.compute_changes[self._survey.name]
        if self._may_change and self._survey.writes_nova and needs(self._survey, change, [Service.COMPUTE]):
            yield self._configure_compute(change)
        elif self.pause.is_left_over and not self._prepares:
            yield EndLeftoverPause(pause=self.pause)
        if writes_inputs and (inputs := self._deployers.due_for_compute(self._host)):
            yield _write_inputs(self._survey, inputs)

    def _deployer(self, pending: Sequence[Pending], is_written: InputsTest) -> Iterator[Step]:
        """A host without nova-compute gets no call, because the deployer would install it there."""
        if not (self._survey.call_options and self._survey.configs(Service.COMPUTE)):
            return
        inputs = self._deployers.due_for_compute(self._host)
        # Nova's settings do not show that the block has left the inputs, so only the run that removes it can tell.
        removes_block = inputs and inputs.drops_block and not is_written(inputs)
        if _waits_for_deployer(pending) or removes_block:
            withdrawn = self._host.withdrawal.devices if waits_to_withdraw(self._host) else None
            yield from calls_for(self._survey, inputs, self.pause, withdrawn)

    def _placement(self) -> Iterator[Step]:
        if providers := expected_providers(self._plan, self._host):
            fenced = {provider.name for provider in self._host.now.providers if provider.fenced}
            reopened = tuple(each.name for each in providers if each.name in fenced)
            yield AwaitProviders(providers=providers, fenced=reopened)
        # This comes last, so that a run which does not get here can be repeated.
        if returning := self._host.quarantine.returning:
            yield EndQuarantine(addresses=tuple(record.address for record in returning))

    def _clean_up(self) -> Iterator[Step]:
        leftovers, root = self._plan.leftovers, self._host.root
        if leftovers is None:
            return
        yield RemoveTraces(keeps_kernel_settings=keeps_other_devices(self._survey, self._host.devices))
        if leftovers.retires_services and root and self.pause.service:
            compute = self._survey.nova.config(Service.COMPUTE)
            yield RetireService(service=self.pause.service, root=root.uuid, unit=compute.unit if compute else None)

    def _configure_compute(self, change: NovaChange, *, restart_stale: bool = False) -> ConfigureCompute:
        return ConfigureCompute(
            edit=NovaEdit(change=change, restart_stale=restart_stale, force=self._survey.overrules_detection),
            pause=self.pause,
            summary=summaries.of_settings(self._survey, change, [Service.COMPUTE]),
            starts_reporting=summaries.starts_reporting(self._survey, change),
        )


def _controller_steps(
    plan: FleetPlan, survey: Survey, deployers: DeployerChanges, pause: Pause, *, waits: bool
) -> Iterator[Step]:
    change = plan.controller_changes[survey.name]
    if not waits and needs(survey, change, CONTROLLER_SERVICES):
        # A nova-compute on a controller reads the same file, and would otherwise be left with old settings.
        services = tuple(dict.fromkeys(config.service for config in survey.nova.services))
        yield ConfigureController(
            edit=NovaEdit(change=change, services=services, force=survey.overrules_detection),
            pause=pause,
            summary=summaries.of_settings(survey, change, services),
            programs=tuple(service.program for service in services if needs(survey, change, [service])),
        )
    if inputs := deployers.due_for_controller(survey):
        yield _write_inputs(survey, inputs)


def _waits_for_deployer(pending: Sequence[Pending]) -> bool:
    return any(each.is_for_the_deployer for each in pending)


def _leftover_steps(leftovers: Leftovers) -> Iterator[Step]:
    if leftovers.flavors:
        entries = tuple({"name": name, "state": "absent"} for name in leftovers.flavors)
        yield SetFlavors(entries=entries, existing=frozenset(leftovers.flavors))
    if leftovers.classes or leftovers.traits:
        yield DeleteClassesAndTraits(classes=leftovers.classes, traits=leftovers.traits)


def _write_inputs(survey: Survey, inputs: DeployerChange) -> Step:
    services = [running.service for running in inputs.services]
    return WriteDeployerInputs(
        change=inputs,
        summary=summaries.of_settings(survey, inputs.change, services),
        starts_reporting=summaries.starts_reporting(survey, inputs.change),
    )


def _pause(plan: FleetPlan, host: HostPlan) -> Pause:
    cloud, survey = plan.scope.cloud, host.survey
    if not (cloud and host.root):
        return Pause(service=None)
    node = cloud.hypervisors_by_root.get(host.root.uuid)
    service = ComputeService(compute_id=survey.nova.compute_id, names=tuple(survey.host_names))
    return Pause(service=service, is_left_over=bool(node and node.paused))


def _names(providers: Collection[Provider]) -> tuple[str, ...]:
    return tuple(provider.name for provider in providers)
