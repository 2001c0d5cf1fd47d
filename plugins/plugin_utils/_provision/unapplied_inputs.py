"""What `maintain` has the deployer apply: inputs that `provision` has written, and that nova-compute still lacks."""

from __future__ import annotations

from ...module_utils._model.nova import NovaChange, Service, Settings
from ...module_utils._nova_conf.merge import apply_change
from .._deployers.block import records_in
from .._deployers.change import DeployerChange, Destination, Running
from .._deployers.folder import Folder
from .._fleet.survey import Survey
from .._nova.offers import offers_of
from .._plan.deployer_calls import calls_for
from .._steps.deployer import CallDeployer
from .._steps.nova import Pause


def call_in_turn(survey: Survey) -> CallDeployer | None:
    """It has no pause, because the host is out of service."""
    compute = survey.nova.config(Service.COMPUTE)
    if not (survey.call_options and survey.destination and survey.facts and compute) or compute.error:
        return None
    if inputs_withdraw_devices(survey):
        return None
    change = _recorded_change(survey.destination)
    after = apply_change(compute.settings, change, Service.COMPUTE, survey.release.major)
    if after == compute.settings and not compute.stale:
        return None
    running = Running(Service.COMPUTE, compute.settings, compute.lines)
    inputs = DeployerChange(survey.destination, survey.release.major, change, (running,))
    return next(calls_for(survey, inputs, Pause(service=None)), None)


def inputs_withdraw_devices(survey: Survey) -> bool:
    """A withdrawal is half of a change of cards, and only provision can do the other half."""
    compute = survey.nova.config(Service.COMPUTE)
    if not (survey.destination and compute) or compute.error:
        return False
    after = apply_change(compute.settings, _recorded_change(survey.destination), Service.COMPUTE, survey.release.major)
    return bool(_offers(survey, compute.settings) - _offers(survey, after))


def _recorded_change(destination: Destination) -> NovaChange:
    """A compute's own inputs are in a file or a folder that has its name."""
    folder, name = Folder(destination.folder), destination.name
    for path in (path for pattern in (f"*/{name}/*", f"*/{name}.y*ml", f"*/{name}") for path in folder.glob(pattern)):
        if change := records_in(path, folder.read(path) or "").get(Service.COMPUTE.value):
            return change
    return NovaChange()


def _offers(survey: Survey, settings: Settings) -> set[tuple[str, str | None]]:
    offers = offers_of(settings, survey.facts, survey.release) if survey.facts else ()
    return {(offer.address, offer.mdev_type) for offer in offers}
