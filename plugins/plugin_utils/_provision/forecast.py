"""All the steps of a run, and the fleet that they leave. They come from applying the real steps to a copy."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ...module_utils._model.errors import GpuError
from .._plan.fleet.plan import FleetPlan, plan_fleet
from .._plan.fleet.request import Request
from .._plan.sequence import InputsTest, sequence
from .._steps.deployer import CallDeployer
from .._steps.nova import ConfigureCompute, WriteDeployerInputs
from .._steps.runner import steps_in_order
from .._steps.stages import FleetSteps, HostSteps, Pending, Stage
from .._steps.step import Step
from .predicted_cards import can_predict
from .predicted_fleet import PredictedFleet, PredictedTarget

_OF_COMPUTES = (Stage.HARDWARE, Stage.COMPUTE, Stage.DEPLOYER, Stage.PLACEMENT)
_OF_CONTROLLERS = (Stage.CONTROLLER, Stage.CONTROLLER_DEPLOYER)


@dataclass(frozen=True, kw_only=True)
class ForeseenStep:
    step: Step
    stage: Stage
    is_expected: bool = False  # whether it rests on a guess about VFs that are still off


@dataclass(kw_only=True)
class Forecast:
    plan: FleetPlan  # that of the last round
    first_plan: FleetPlan | None = None  # where there are several
    steps: dict[str | None, list[ForeseenStep]] = field(default_factory=lambda: defaultdict(list))  # None: the cloud
    fleet: PredictedFleet | None = None  # None where there is nothing to do, or nothing to go by
    guessed: dict[str, list[str]] = field(default_factory=dict)  # by host, the cards whose VFs are still off
    unknown: set[str] = field(default_factory=set)  # those that must change before more can be said
    waiting: set[str] = field(default_factory=set)  # those that end up pending, or with a card that guests hold
    pending: dict[str, tuple[Pending, ...]] = field(default_factory=dict)  # by host, at the end
    warning: str | None = None


def forecast(
    request: Request, plan: FleetPlan, steps: FleetSteps, boot_code: str, is_written: InputsTest = lambda _: True
) -> Forecast:
    if not any(any(each) for each in (*steps.hosts.values(), steps.cloud)):
        return Forecast(plan=plan)
    try:
        return _Forecaster(request, plan, boot_code, is_written).run(steps)
    except GpuError as error:
        # A guess may be the cause, and so this refuses nothing. The run plans again with what it finds.
        warning = f"Once the cards have changed, the run may stop with this error: {error}"
        return replace(first_round_only(plan, steps), warning=warning)


def first_round_only(plan: FleetPlan, steps: FleetSteps) -> Forecast:
    result = Forecast(plan=plan, unknown={host.survey.name for host in plan.scope.hosts if host.provisional})
    for name, own in (*steps.hosts.items(), (None, steps.cloud)):
        result.steps[name] = _as_planned(own, tuple(Stage))
    return result


def _as_planned(steps: HostSteps, stages: Sequence[Stage]) -> list[ForeseenStep]:
    """Where withdrawing leaves Nova's settings as they must be, the next plan will not change them again."""
    edits = [step.edit.change for step in steps.of(Stage.HARDWARE) if isinstance(step, ConfigureCompute)]
    return [
        ForeseenStep(step=step, stage=stage)
        for stage in stages
        for step in steps.of(stage)
        if not (stage is Stage.COMPUTE and isinstance(step, ConfigureCompute) and step.edit.change in edits)
    ]


def _repeats_inputs(step: Step, stage: Stage, own: HostSteps, earlier: Sequence[ForeseenStep]) -> bool:
    """Each plan around a call of the deployer writes the compute's inputs, also where they are written already."""
    if not (isinstance(step, WriteDeployerInputs) and stage in _OF_COMPUTES):
        return False
    about_inputs = [each.step for each in earlier if isinstance(each.step, (WriteDeployerInputs, CallDeployer))]
    precedes_call = stage is Stage.COMPUTE and bool(own.of(Stage.DEPLOYER))
    if about_inputs and isinstance(about_inputs[-1], CallDeployer):
        return not precedes_call
    return precedes_call and about_inputs[-1:] == [step]


class _Forecaster:
    def __init__(self, request: Request, plan: FleetPlan, boot_code: str, is_written: InputsTest) -> None:
        self._is_written = is_written
        self._fleet = PredictedFleet(request, boot_code)
        self._result = Forecast(plan=plan, first_plan=plan, fleet=self._fleet)
        self._steps = FleetSteps()
        self._has_guessed = False

    def run(self, steps: FleetSteps) -> Forecast:
        result = self._result
        for name, step in steps_in_order(self._predictable(steps), self._plan_again, [list(steps.hosts)]):
            own = self._steps.of_host(name) if name else self._steps.cloud
            stage = next(stage for stage in Stage if step in own.of(stage))
            # The controllers and the flavors depend on all hosts.
            follows_guess = name in result.guessed or stage in (*_OF_CONTROLLERS, Stage.FLAVORS)
            at_first = steps.of_host(name) if name else steps.cloud
            is_expected = self._has_guessed and follows_guess and step not in at_first.of(stage)
            if not _repeats_inputs(step, stage, own, result.steps[name]):
                result.steps[name].append(ForeseenStep(step=step, stage=stage, is_expected=is_expected))
            step.run(PredictedTarget(self._fleet, name))
        result.waiting = {name for name, own in self._steps.hosts.items() if own.pending or own.held}
        result.pending = {name: own.pending for name, own in self._steps.hosts.items()}
        return result

    def _plan_again(self) -> FleetSteps:
        self._has_guessed = bool(self._result.guessed)
        self._result.plan = plan_fleet(self._fleet.request())
        return self._predictable(
            sequence(self._result.plan, boot_code=self._fleet.boot_code, check_mode=True, is_written=self._is_written)
        )

    def _predictable(self, steps: FleetSteps) -> FleetSteps:
        """A host that cannot be predicted has its steps listed once, and then stays as it is."""
        result, hosts = self._result, dict(steps.hosts)
        for host in result.plan.scope.hosts:
            name, own = host.survey.name, steps.of_host(host.survey.name)
            if name not in result.unknown and own.of(Stage.HARDWARE) and not can_predict(host):
                result.unknown.add(name)
                result.steps[name] += _as_planned(own, _OF_COMPUTES)
            if name in result.unknown:
                hosts[name] = HostSteps(
                    by_stage={stage: own.of(stage) for stage in _OF_CONTROLLERS}, pending=own.pending
                )
            elif host.provisional and own.changes_cards:
                result.guessed.setdefault(name, [card.layout.address for card in host.cards if card.provisional])
        self._steps = replace(steps, hosts=hosts)
        return self._steps
