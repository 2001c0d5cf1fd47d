"""An order as edits of its deployer's files, whichever deployer that is."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Protocol

from ...module_utils._model.wording import listing
from . import edpm, kolla, openstack_ansible
from .change import EDPM, KAYOBE, KOLLA, OPENSTACK_ANSIBLE, DeployerChange, Files, Inputs, Warn
from .edpm_node_set import superseded_places


class Deployer(Protocol):
    NEW_FILE_MODE: int

    def render(self, order: DeployerChange, inputs: Inputs, warn: Warn) -> Files:
        """The files as they must be."""

    def command(self, order: DeployerChange) -> str:
        """What applies them."""

    def gpu_options(self, path: str, text: str) -> str:
        """The part of a file that may be shown."""


DEPLOYERS: dict[str, Deployer] = {KOLLA: kolla, KAYOBE: kolla, OPENSTACK_ANSIBLE: openstack_ansible, EDPM: edpm}


@dataclass(frozen=True)
class Edit:
    path: str
    before: str
    after: str


def edits_for(order: DeployerChange, inputs: Inputs, warn: Warn = lambda _: None) -> list[Edit]:
    files = DEPLOYERS[order.destination.deployer].render(order, inputs, warn)
    edits = (Edit(path, inputs.read(path) or "", text) for path, text in files.items())
    changed = [edit for edit in edits if edit.before != edit.after]
    for edit in changed:
        if re.fullmatch(rf"\w+/{re.escape(order.destination.name)}(/.*|\.ya?ml)?", edit.path):
            inputs.require_unshared(edit.path)
    return changed


def instruction_for(order: DeployerChange) -> str:
    """The start of a sentence that tells the operator how to apply the inputs."""
    command = DEPLOYERS[order.destination.deployer].command(order)
    if order.destination.deployer == EDPM and (places := superseded_places(order)):
        return f"Remove what the pools replace from your own ConfigMaps: {listing(places)}. Only then run `{command}`"
    return f"Apply the inputs in {order.destination.folder} with `{command}`"
