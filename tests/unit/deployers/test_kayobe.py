"""What differs between Kayobe's releases. tests/deployers has the same under the real ones."""

import jinja2
import pytest
from oslo_config import cfg
from unit.deployers.orders import TITAN, Inputs, running

from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import NovaChange, Service
from ansible_collections.gpufleet.compute.plugins.plugin_utils._deployers.block import records_in
from ansible_collections.gpufleet.compute.plugins.plugin_utils._deployers.kolla import deployer as kolla

FILE = "nova/nova-api.conf"
API = running({}, Service.API)
FLAG = NovaChange(pci_in_placement=True)
WRITTEN_BY_0_2_0 = """[quota]
ram = 1

# BEGIN gpufleet.compute nova-api
# Each run writes this block anew. Edit above it.
[filter_scheduler]
pci_in_placement = true
# Record of api: {"pci_in_placement": true}
# END gpufleet.compute nova-api
"""


@pytest.fixture
def inputs(tmp_path):
    return Inputs(tmp_path, "kayobe")


def joined(*texts):
    """The sections that Nova gets from Kayobe 19 and 20."""
    template = jinja2.Template("".join(text.rstrip() for text in texts), trim_blocks=True)
    parser = cfg.ConfigParser("", sections := {})
    cfg.iniparser.BaseParser.parse(parser, template.render().splitlines())
    return sections


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("own", ["[quota]\nram = 1\n", WRITTEN_BY_0_2_0])
@pytest.mark.parametrize("later", ["[quota]\ncores = 2\n", "cores = 2\n", "{%- if true %}\ncores = 2\n{% endif %}\n"])
def test_a_later_environments_file_keeps_its_first_line_and_its_section(inputs, own, later, newline):
    inputs[FILE] = own.replace("\n", newline)
    inputs.ask(FLAG, API)
    assert joined(inputs[FILE], later) == {
        "quota": {"ram": ["1"], "cores": ["2"]},
        "filter_scheduler": {"pci_in_placement": ["true"]},
    }


def test_an_earlier_file_keeps_its_last_value(inputs):
    inputs.ask(FLAG, API)
    assert joined("[quota]\ncores = 2\n", inputs[FILE])["quota"] == {"cores": ["2"]}


def test_the_operator_is_told_once_that_an_old_block_may_have_cost_a_line(inputs):
    inputs[FILE] = WRITTEN_BY_0_2_0
    assert inputs.ask(FLAG, API) == [FILE]
    assert [FILE in warning for warning in inputs.warnings] == [True]
    assert (inputs.ask(FLAG, API), inputs.warnings) == ([], [])


@pytest.mark.parametrize("own", ["", "\n", "[quota]\nram = 1\n"])
def test_taking_the_block_out_gives_the_operators_text_back(inputs, own):
    inputs[FILE] = own
    inputs.ask(FLAG, API)
    inputs.ask(NovaChange(), API)
    assert inputs[FILE] == own


def test_a_section_that_jinja_decides_is_not_opened_again(inputs):
    inputs[FILE] = "[quota]\nram = 1\n{% if false %}\n[api]\n{% endif %}\n"
    inputs.ask(FLAG, API)
    assert "api" not in joined(inputs[FILE])


def test_the_records_of_several_blocks_in_one_file_are_all_found(inputs):
    inputs["nova/ctl1/nova.conf"] = "[filter_scheduler]\npci_in_placement = false\n"
    inputs.ask(NovaChange(aliases=(TITAN,), pci_in_placement=True), API, running({}, Service.SCHEDULER), name="ctl1")
    assert records_in("nova.conf", inputs["nova/ctl1/nova.conf"]) == {
        "api": NovaChange(aliases=(TITAN,), pci_in_placement=True),
        "scheduler": FLAG,
    }


@pytest.mark.parametrize(("major", "flags"), [(32, "-kt nova -kl gpu1"), (33, "-t nova --limit gpu1")])
def test_the_command_has_the_flags_of_the_kayobe_that_deploys_this_nova(inputs, major, flags):
    assert kolla.command(inputs.order(FLAG, major=major)) == f"kayobe overcloud service deploy {flags}"
