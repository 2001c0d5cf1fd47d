"""With gpu_nova_deployer_apply, a run calls the deployer itself. These are the commands for that."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...module_utils._model.errors import GpuError
from .change import OPENSTACK_ANSIBLE, DeployerChange, Destination
from .edits import CALLABLE_DEPLOYERS

DEFAULT_SECONDS = 3600

# Python's parsers also take the start of a long option, and a value that is joined to a short one.
_LIMIT = re.compile(r"--(kolla-)?lim\w*(=.*)?|-k?l.*", re.DOTALL)
_PROMPT = re.compile(r"--ask-.*|-[JK]")


@dataclass(frozen=True, kw_only=True)
class CallOptions:
    program: str | None = None  # in place of the deployer's usual name
    seconds: int = DEFAULT_SECONDS


def commands_for(changes: Sequence[DeployerChange], options: CallOptions) -> list[list[str]]:
    """No shell reads them. The changes have the same deployer, folder and arguments."""
    destination = changes[0].destination
    own_words = split_arguments(destination.arguments)
    return [
        [options.program or program, *words, *own_words]
        for program, *words in CALLABLE_DEPLOYERS[destination.deployer].argument_lists(changes)
    ]


def variables_for(destination: Destination) -> dict[str, str]:
    """Those of the environment. OpenStack-Ansible has no option for its folder."""
    return {"OSA_CONFIG_DIR": destination.folder} if destination.deployer == OPENSTACK_ANSIBLE else {}


def split_arguments(text: str) -> list[str]:
    """As a shell splits them. Only a home folder is expanded. An error quotes no value, which may be a password."""
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise GpuError(f"gpu_nova_deployer_args cannot be split into arguments. {error}.") from None
    if "\0" in text:
        raise GpuError("gpu_nova_deployer_args has a NUL character, which no program can be given.")
    if any(map(_LIMIT.fullmatch, words)):
        raise GpuError(
            "gpu_nova_deployer_args has a limit, which would replace the hosts that the run names. Remove it."
        )
    if any(map(_PROMPT.fullmatch, words)):
        raise GpuError(
            "gpu_nova_deployer_args makes the deployer ask for a password, and nobody can answer it. "
            "Name a file instead, as with --vault-password-file."
        )
    return [f"{Path.home()}{word[1:]}" if word.startswith("~/") else word for word in words]
