"""The manual and the roles' argument specs name the same variables, and the roles read them."""

import re
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
OF_PLAYBOOKS = {"gpu_serial", "gpu_reinstate"}


def text_of(*patterns):
    return "\n".join(path.read_text() for pattern in patterns for path in ROOT.glob(pattern))


def specified():
    specs = [yaml.safe_load(path.read_text()) for path in ROOT.glob("roles/*/meta/argument_specs.yml")]
    return {name for spec in specs for entry in spec["argument_specs"].values() for name in entry["options"]}


def test_each_variable_in_the_manual_s_tables_is_in_a_spec():
    tables = re.findall(r"^\| Variable \|.*?\n\n", text_of("docs/*.md"), re.MULTILINE | re.DOTALL)
    documented = set(re.findall(r"^\| `(gpu_\w+)`", "".join(tables), re.MULTILINE))

    assert "gpu_cloud" in documented
    assert documented - specified() - OF_PLAYBOOKS == set()


def test_each_variable_in_a_spec_is_read():
    assert specified() - set(re.findall(r"\w+", text_of("roles/*/tasks/*.yml"))) == set()
