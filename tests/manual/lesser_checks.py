"""What can be checked of a block without running it. Each check raises if the block is wrong."""

import configparser
import json
import re
import subprocess
from functools import cache

import yaml
from manual.pages import CHECKOUT

from ansible_collections.gpufleet.compute.plugins.plugin_utils._config.pools import parse_pools
from ansible_collections.gpufleet.compute.plugins.plugin_utils._variables.catalogue import PUBLIC
from ansible_collections.gpufleet.compute.plugins.plugin_utils._variables.variable import Variable

_COLLECTION = "gpufleet.compute."
_GROUPS = ("gpu_compute", "gpu_controllers", "gpu_guests")
_OPENSTACK_COMMANDS = ("openstack.common", "openstack.compute.v2", "openstack.identity.v3", "openstack.image.v2")
# Its parser looks for the reader's file.
_NAMES_A_FILE = ("gpu_maintain_tasks",)


def check(block):
    if block.language == "sh":
        _check_commands(block)
    elif block.language == "yaml":
        for document in yaml.safe_load_all(block.text):
            _check_variables(document)
    elif block.language == "ini":
        configparser.ConfigParser(strict=False, allow_no_value=True).read_string(block.text)


def _check_commands(block):
    """Bash judges the syntax. A program that is installed here also judges its arguments."""
    subprocess.run(["bash", "-n"], input=block.text, text=True, check=True)
    for program, *arguments in block.commands:
        if parse := _PARSERS.get(program):
            try:
                parse(arguments)
            except SystemExit as refusal:
                raise ValueError(f"{program} refuses {arguments}.") from refusal


def _check_variables(value):
    """At any depth, since an inventory or a play can hold them too."""
    if isinstance(value, list):
        for each in value:
            _check_variables(each)
    elif isinstance(value, dict):
        for name, each in value.items():
            if str(name).startswith("gpu_") and name not in _GROUPS:
                _check_variable(name, each)
            else:
                _check_variables(each)


def _check_variable(name, value):
    if name not in PUBLIC:
        raise ValueError(f"The collection has no variable {name}.")
    if "{{" in str(value) or name in _NAMES_A_FILE:
        return
    if name == "gpu_pools":
        parse_pools(value)
    elif isinstance(PUBLIC[name], Variable):
        PUBLIC[name].parse(name, value)


def _ansible_playbook(arguments):
    from ansible.cli.playbook import PlaybookCLI
    from ansible.parsing.splitter import parse_kv

    command = PlaybookCLI(["ansible-playbook"])
    command.init_parser()
    options = command.parser.parse_args(arguments)
    for name in options.args:
        if name.startswith(_COLLECTION) and not (CHECKOUT / f"playbooks/{name.removeprefix(_COLLECTION)}.yml").exists():
            raise ValueError(f"The collection has no playbook {name}.")
    for text in options.extra_vars:
        if not text.startswith("@"):
            # Through JSON, because Ansible's own strings carry tags.
            _check_variables(yaml.safe_load(text if text.startswith("{") else json.dumps(parse_kv(text))))


def _make(arguments):
    targets = re.findall(r"(?m)^([a-z-]+):", (CHECKOUT / "Makefile").read_text())
    if unknown := [each for each in arguments if "=" not in each and each not in targets]:
        raise ValueError(f"The Makefile has no target {unknown}.")


@cache
def _cliff_commands(namespace, *others):
    from cliff.commandmanager import CommandManager

    commands = CommandManager(namespace)
    for each in others:
        commands.add_command_group(each)
    return commands


def _parse_with_cliff(commands, arguments):
    command, name, rest = commands.find_command(arguments)
    command(None, None).get_parser(name).parse_args(rest)


_PARSERS = {
    "ansible-playbook": _ansible_playbook,
    "make": _make,
    "openstack": lambda arguments: _parse_with_cliff(_cliff_commands(*_OPENSTACK_COMMANDS), arguments),
    "kolla-ansible": lambda arguments: _parse_with_cliff(_cliff_commands("kolla_ansible.cli"), arguments),
}
