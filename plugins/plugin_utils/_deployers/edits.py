"""A change as edits of its deployer's files, whichever deployer that is."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from ...module_utils._model.nova import OPENSTACK_HELM
from .block import without_blocks
from .change import (
    ATMOSPHERE,
    CHART_DEPLOYERS,
    EDPM,
    KOLLA_DEPLOYERS,
    OPENSTACK_ANSIBLE,
    DeployerChange,
    Files,
    Inputs,
    Warn,
)
from .edpm import deployer as edpm
from .helm import atmosphere, openstack_helm
from .kolla import deployer as kolla
from .openstack_ansible import deployer as openstack_ansible

_DEVICE_OPTION = re.compile(r"device_spec|passthrough_whitelist|enabled_(mdev|vgpu)_types")


class Deployer(Protocol):
    NEW_FILE_MODE: int

    def render(self, wanted: DeployerChange, inputs: Inputs, warn: Warn) -> Files:
        """The files as they must be."""

    def command(self, wanted: DeployerChange) -> str:
        """What applies them."""

    def first_step(self, wanted: DeployerChange) -> str | None:
        """What the operator must do before that command, if anything."""

    def gpu_options(self, path: str, text: str) -> str:
        """The part of a file that may be shown."""


class CallableDeployer(Deployer, Protocol):
    """A deployer that a run can call itself, with gpu_nova_deployer_apply."""

    def argument_lists(self, changes: Sequence[DeployerChange]) -> list[list[str]]:
        """The commands that apply these hosts' inputs, in order, each without gpu_nova_deployer_args.

        The changes have the same deployer and folder. A command must not end before the services have restarted.
        """


CALLABLE_DEPLOYERS: dict[str, CallableDeployer] = {
    **dict.fromkeys(KOLLA_DEPLOYERS, kolla),
    OPENSTACK_ANSIBLE: openstack_ansible,
}
DEPLOYERS: dict[str, Deployer] = {
    **CALLABLE_DEPLOYERS,
    EDPM: edpm,
    OPENSTACK_HELM: openstack_helm,
    ATMOSPHERE: atmosphere,
}


@dataclass(frozen=True)
class Edit:
    path: str
    before: str
    after: str


def edits_for(wanted: DeployerChange, inputs: Inputs, warn: Warn = lambda _: None) -> list[Edit]:
    deployer = DEPLOYERS[wanted.destination.deployer]
    if wanted.drops_block and (path := _file_that_offers_devices(deployer, wanted, inputs)):
        warn(f"The collection's block stays in the inputs, because {path} would otherwise offer the cards again.")
        wanted = replace(wanted, drops_block=False)
    files = deployer.render(wanted, inputs, warn)
    edits = (Edit(path, inputs.read(path) or "", text) for path, text in files.items())
    changed = [edit for edit in edits if edit.before != edit.after]
    for edit in changed:
        if re.fullmatch(rf"\w+/{re.escape(wanted.destination.name)}(/.*|\.ya?ml)?", edit.path):
            inputs.require_unshared(edit.path)
    return changed


def _file_that_offers_devices(deployer: Deployer, wanted: DeployerChange, inputs: Inputs) -> str | None:
    """One of the files that the host's settings come from, in which the operator has a device option of their own."""
    if wanted.destination.deployer in CHART_DEPLOYERS:  # one file has all hosts, so these look at the host's part
        return None
    watched = _WatchedInputs(inputs)
    deployer.render(wanted, watched, lambda _: None)
    # RHOSO's ConfigMap is the collection's own file.
    theirs = {path: text for path, text in watched.texts.items() if not path.startswith("gpufleet-")}
    return next((path for path, text in theirs.items() if _DEVICE_OPTION.search(without_blocks(text))), None)


class _WatchedInputs:
    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self.texts: dict[str, str] = {}

    def read(self, path: str) -> str | None:
        if text := self._inputs.read(path):
            self.texts[path] = text
        return text

    def glob(self, pattern: str) -> list[str]:
        return self._inputs.glob(pattern)

    def require_unshared(self, path: str) -> None:
        self._inputs.require_unshared(path)


def instruction_for(wanted: DeployerChange) -> str:
    """The start of a sentence that tells the operator how to apply the inputs."""
    deployer = DEPLOYERS[wanted.destination.deployer]
    command = deployer.command(wanted)
    if first_step := deployer.first_step(wanted):
        return f"{first_step} Only then run `{command}`"
    return f"Apply the inputs in {wanted.destination.folder} with `{command}`"
