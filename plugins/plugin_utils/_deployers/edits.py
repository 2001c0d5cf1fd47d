"""A change as edits of its deployer's files, whichever deployer that is."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Protocol

from .change import EDPM, KAYOBE, KOLLA, OPENSTACK_ANSIBLE, DeployerChange, Files, Inputs, Warn
from .edpm import deployer as edpm
from .kolla import deployer as kolla
from .openstack_ansible import deployer as openstack_ansible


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


DEPLOYERS: dict[str, Deployer] = {KOLLA: kolla, KAYOBE: kolla, OPENSTACK_ANSIBLE: openstack_ansible, EDPM: edpm}


@dataclass(frozen=True)
class Edit:
    path: str
    before: str
    after: str


def edits_for(wanted: DeployerChange, inputs: Inputs, warn: Warn = lambda _: None) -> list[Edit]:
    files = DEPLOYERS[wanted.destination.deployer].render(wanted, inputs, warn)
    edits = (Edit(path, inputs.read(path) or "", text) for path, text in files.items())
    changed = [edit for edit in edits if edit.before != edit.after]
    for edit in changed:
        if re.fullmatch(rf"\w+/{re.escape(wanted.destination.name)}(/.*|\.ya?ml)?", edit.path):
            inputs.require_unshared(edit.path)
    return changed


def instruction_for(wanted: DeployerChange) -> str:
    """The start of a sentence that tells the operator how to apply the inputs."""
    deployer = DEPLOYERS[wanted.destination.deployer]
    command = deployer.command(wanted)
    if first_step := deployer.first_step(wanted):
        return f"{first_step} Only then run `{command}`"
    return f"Apply the inputs in {wanted.destination.folder} with `{command}`"
