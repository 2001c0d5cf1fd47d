"""The manual and the roles' argument specs name the same variables, and the roles read them."""

import re
from dataclasses import fields
from pathlib import Path

import yaml

from ansible_collections.gpufleet.compute.plugins.plugin_utils._explain.cases import Question
from ansible_collections.gpufleet.compute.plugins.plugin_utils._variables.catalogue import PUBLIC, probably_meant
from ansible_collections.gpufleet.compute.plugins.plugin_utils._variables.fleet_variables import OF_THE_FLEET
from ansible_collections.gpufleet.compute.plugins.plugin_utils._variables.host_config import read_host_config
from ansible_collections.gpufleet.compute.plugins.plugin_utils._variables.variable import JOBS

ROOT = Path(__file__).parents[2]
OF_PLAYBOOKS = {"gpu_serial", "gpu_reinstate"}


def text_of(*patterns):
    return "\n".join(path.read_text() for pattern in patterns for path in ROOT.glob(pattern))


def specified():
    specs = [yaml.safe_load(path.read_text()) for path in ROOT.glob("roles/*/meta/argument_specs.yml")]
    return {name for spec in specs for entry in spec["argument_specs"].values() for name in entry["options"]}


def test_each_variable_in_the_manual_s_tables_is_in_a_spec():
    tables = re.findall(r"^\| Variable \|.*?\n\n", text_of("docs/**/*.md"), re.MULTILINE | re.DOTALL)
    documented = set(re.findall(r"^\| `(gpu_\w+)`", "".join(tables), re.MULTILINE))

    assert "gpu_nova_deployer" in documented
    assert documented - specified() - OF_PLAYBOOKS == set()


def test_each_variable_in_a_spec_is_checked_before_a_run():
    """A new variable needs its entry in _variables, and its name in a role's spec."""
    assert specified() | OF_PLAYBOOKS == set(PUBLIC)


def test_no_task_reads_a_fleet_s_variable_from_its_own_host():
    tasks = text_of("roles/*/tasks/*.yml")
    expressions = " ".join(re.findall(r"\{\{.*?\}\}|when: [^\n]*", tasks, re.DOTALL))

    assert set(re.findall(r"(?<![.'\w])gpu_\w+", expressions)) & {each.name for each in OF_THE_FLEET} == set()


def test_no_name_of_the_roles_own_is_taken_for_a_misspelling():
    names = set(re.findall(r"(?<![.\w])gpu_\w+", text_of("roles/*/*/*.yml", "playbooks/*.yml")))

    assert {name for name in names if probably_meant(name)} == set()


def test_every_play_pins_its_strategy():
    plays = [play for path in ROOT.glob("playbooks/*.yml") for play in yaml.safe_load(path.read_text())]

    assert {play.get("strategy") for play in plays if "hosts" in play} == {"linear"}


def test_each_variable_in_a_spec_is_read():
    of_hosts = []
    for job in JOBS:
        read_host_config(of_hosts.append, job, is_compute=True)
    tasks = text_of("playbooks/*.yml", "roles/*/tasks/*.yml", "plugins/action/*.py", "plugins/*/_[av]*/*.py")
    lists = (f"gpu_{job}_{kind}" for job in JOBS for kind in ("computes", "controllers"))
    question = (f"gpu_explain_{field.name}" for field in fields(Question))
    readers = " ".join(
        [*of_hosts, *lists, *question, *re.findall(r'settings\["\w+|\{\{.*?\}\}|variables\["\w+', tasks)]
    )
    assert specified() - set(re.findall(r"\w+", readers)) == set()
