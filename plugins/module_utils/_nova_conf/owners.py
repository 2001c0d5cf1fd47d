"""Tools that install Nova from distribution packages and then keep writing its files, known by their traces."""

from __future__ import annotations

import re
from collections.abc import Iterable

from .._model.nova import JUJU, PUPPET
from .launch import files_in, text_or_nothing

_HEADER = re.compile(r"(?im)^[#;].*\b(?:maintained|managed|generated) by (juju|puppet|chef|salt)")
_HEADER_LINES = 20
_PUPPET_FOLDERS = (
    "/opt/puppetlabs/puppet/cache/state",
    "/var/opt/puppetlabs/puppet/cache/state",
    "/var/cache/puppet/state",
    "/var/lib/puppet/state",
)
# Puppet sets single options and leaves no mark in the file, but it lists what it manages.
_PUPPET_RESOURCE = re.compile(r"(?i)\b(nova|placement)_config\[|\bfile\[/etc/nova/nova\.conf\]")
# The placement charm leaves no mark in its file either.
_JUJU_AGENTS = "/var/lib/juju/agents"
_CHARM = re.compile(r"""(?m)^"?name"?: *"?(nova-compute|nova-cloud-controller|placement)"?$""")
_TRACES = (
    *(
        (PUPPET, f"{folder}/{name}", _PUPPET_RESOURCE)
        for folder in _PUPPET_FOLDERS
        for name in ("resources.txt", "state.yaml")
    ),
    ("openstack_ansible", "/etc/ansible/facts.d/openstack_ansible.fact", re.compile(r"(?m)^\[(nova|placement)\]")),
    ("openstack_ansible", "/etc/openstack-release", re.compile(r'(?m)^DISTRIB_ID="?OSA\b')),
)


def owner_of(files: Iterable[str]) -> str | None:
    """The tool whose next run would undo an edit of these files."""
    for path in dict.fromkeys(files):
        if header := _HEADER.search("\n".join(text_or_nothing(path).splitlines()[:_HEADER_LINES])):
            return header[1].lower()
    if any(_CHARM.search(text_or_nothing(path)) for path in files_in(_JUJU_AGENTS, "unit-*/charm/metadata.yaml")):
        return JUJU
    return next((tool for tool, path, trace in _TRACES if trace.search(text_or_nothing(path))), None)
