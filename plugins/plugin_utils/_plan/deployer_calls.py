"""Which hosts the run calls the deployer for. They are those that would otherwise wait for the operator to do that."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...module_utils._model.nova import Service
from .._deployers.change import DeployerChange
from .._deployers.edits import DEPLOYERS
from .._fleet.survey import Survey
from .._steps.deployer import CallDeployer
from .._steps.nova import Pause
from . import summaries
from .fleet.plan import needs


def calls_for(
    survey: Survey, inputs: DeployerChange | None, pause: Pause, withdrawn_devices: Sequence[str] | None = None
) -> Iterator[CallDeployer]:
    """One step, or none. `withdrawn_devices` is None unless the cards wait for this call."""
    if not (survey.call_options and inputs) or DEPLOYERS[inputs.destination.deployer].first_step(inputs):
        return
    services = [running.service for running in inputs.services]
    behind = [service for service in services if service is Service.COMPUTE or needs(survey, inputs.change, [service])]
    aim = "drop the collection's block" if inputs.drops_block else "load the files that changed after Nova started"
    yield CallDeployer(
        change=inputs,
        options=survey.call_options,
        pause=pause,
        summary=summaries.of_settings(survey, inputs.change, services, if_unchanged=aim),
        programs=tuple(service.program for service in behind),
        starts_reporting=summaries.starts_reporting(survey, inputs.change),
        is_withdrawal=withdrawn_devices is not None,
        withdrawn_devices=tuple(withdrawn_devices or ()),
    )
