"""One call of a deployer, from its commands to its error."""

from __future__ import annotations

import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...module_utils._model.errors import GpuError
from ...module_utils._model.nova import NovaChange, Service, Settings
from ...module_utils._model.wording import listing
from .._config.host_config import HostConfig
from .._deployers.calling import CallOptions, commands_for, variables_for
from .._deployers.change import DeployerChange, Running
from .._deployers.edits import CALLABLE_DEPLOYERS
from .._deployers.folder import Folder
from .._fleet.survey import Survey
from .._steps.target import DeployerError
from .deployer_errors import errors_by_host, general_error, without_secrets
from .deployer_process import Ending, environment_for, find_program, run_command
from .deployer_secrets import known_secrets


@dataclass(frozen=True, kw_only=True)
class Surroundings:
    """Those of this run on the Ansible controller."""

    environment: Mapping[str, str]
    has_log: bool = False


def require_callable(survey: Survey, environment: Mapping[str, str]) -> None:
    """Refuse, before anything changes, what would keep the run from calling this host's deployer."""
    if not (survey.call_options and survey.in_play) or survey.writes_nova:
        return
    if survey.named_deployer not in CALLABLE_DEPLOYERS:
        named = f"is {survey.named_deployer}" if survey.named_deployer else "is not set"
        raise GpuError(
            f"gpu_nova_deployer_apply is true, but gpu_nova_deployer {named}. A run can call only "
            f"{listing(CALLABLE_DEPLOYERS)}. Name one of those, or set gpu_nova_deployer_apply to false for this host."
        )
    if survey.destination is None:
        raise GpuError("gpu_nova_deployer_apply is true, but gpu_nova_deployer_dir is not set. Set it too.")
    services = (Running(Service.COMPUTE, Settings()),)
    example = DeployerChange(survey.destination, survey.release.major, NovaChange(), services)
    for program, *_ in commands_for([example], survey.call_options):
        find_program(program, environment)


def without_passwords_of(config: HostConfig, text: str) -> str:
    """For a text with the deployer's command. Its arguments may hold a password where only the run is to use them."""
    if not (config.hides_passwords_in_args and config.deployer_args):
        return text
    return text.replace(config.deployer_args, without_secrets(config.deployer_args, ()))


def call_deployer(
    changes: Sequence[DeployerChange], options: CallOptions, surroundings: Surroundings, show: Callable[[str], None]
) -> None:
    """The folder's lock keeps another run from calling too, and from writing inputs that the deployer is reading."""
    folder = Folder(changes[0].destination.folder)
    with folder.locked(show):
        deadline = time.monotonic() + options.seconds
        for words in commands_for(changes, options):
            environment = environment_for(words[0], surroundings.environment, run_has_log=surroundings.has_log)
            environment |= variables_for(changes[0].destination)
            secrets = known_secrets(folder.path, words, environment)
            show(f"Waiting for `{shlex.join(without_secrets(word, secrets) for word in words)}`")
            ending = run_command(words, environment, deadline - time.monotonic())
            if ending.status != 0:
                raise _error(Path(words[0]).name, ending, options, secrets)


def _error(program: str, ending: Ending, options: CallOptions, secrets: set[str]) -> DeployerError:
    if ending.status is None:
        return DeployerError(
            f"{program} did not end within {options.seconds} s, and was stopped. "
            "If it needs longer, raise gpu_nova_deployer_timeout."
        )
    lead = f"{program} failed with exit status {ending.status}."
    by_host = {host: f"{lead} {text}" for host, text in errors_by_host(ending.output, secrets).items()}
    return DeployerError(next(iter(by_host.values()), f"{lead} {general_error(ending.output, secrets)}"), by_host)
