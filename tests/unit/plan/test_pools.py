import pytest
import yaml
from unit.plan.world import flavor

from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.plugin_utils._config.pools import parse_pools

BASE = {"name": "a100-10c", "profile": "A100-10C"}


def test_defaults_follow_from_the_name():
    [pool] = parse_pools([BASE])
    assert (pool.alias, pool.resource_class, pool.absent) == ("a100-10c", "CUSTOM_GPU_A100_10C", False)


def test_loose_typing_gives_the_same_pool_as_clean():
    clean = """[{name: p, profile: passthrough, cards: ["0000:d5:00.0", "10de:20f1", A100], max_cards: 2,
        traits: [CUSTOM_A, CUSTOM_B], one_time_use: true, numa_policy: required, resource_class: CUSTOM_X}]"""
    loose = """[{Name: " p ", profile: PassThrough, cards: "D5:00.0, 0x10DE:0x20F1 ,A100", max_cards: "2", where: ,
        traits: "custom_b, custom_a", one_time_use: "yes", numa_policy: Required,
        resource_class: custom_x, state: Present}]"""
    assert parse_pools(yaml.safe_load(loose)) == parse_pools(yaml.safe_load(clean))


@pytest.mark.parametrize("address", ["0000:41:00.0", "41:00.0", "0001:21:10.4"])
def test_an_unquoted_address_is_refused_with_its_quoted_form(address):
    with pytest.raises(GpuError, match=f'Quote it, as in "(0000:)?{address}"'):
        parse_pools(yaml.safe_load(f"- name: p\n  profile: passthrough\n  cards: {address}"))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"max_card": 1}, "unknown key max_card. Did you mean max_cards?"),
        ({"profile": None}, "needs profile"),
        ({"name": "big pool"}, "as in big-pool"),
        ({"name": 1.10}, "Quote it"),
        ({"alias": 'a"\n[pci]'}, "Use up to 200 letters"),
        ({"profile": "passthrough"}, "needs .cards."),
        ({"profile": "passthrough", "cards": "T4", "per_card": 2}, "Did you mean max_cards"),
        ({"cards": []}, "empty .cards."),
        ({"cards": "0000:41:00"}, "is not a PCI address"),
        ({"per_card": 0}, "whole number from 1"),
        ({"per_card": True}, "whole number from 1"),
        ({"state": "absnet"}, "Did you mean absent"),
        ({"where": "numa_node = 0"}, "no JMESPath"),
        ({"traits": ["fast-io"]}, "Use CUSTOM_FAST_IO"),
        ({"resource_class": "a100"}, "Use CUSTOM_A100"),
        ({"live_migratable": "maybe"}, "true or false"),
        ({"flavors": [{"name": "f", "vcpus": 1, "ram": 1}]}, "flavor f needs disk"),
        ({"flavors": [flavor("f", ram="32G")]}, "has ram: 32G"),
        ({"flavors": [flavor("f", gpu=1)]}, "Did you mean gpus"),
        ({"flavors": [flavor("f"), flavor("F")]}, "clashing flavor"),
        ({"flavors": [flavor("f", extra_specs={"resources:CUSTOM_GPU_A100_10C": 1})]}, "twice"),
        ({"flavors": [flavor("f", extra_specs={"pci_passthrough:alias": "a100-10c:1"})]}, "twice"),
    ],
)
def test_a_bad_pool_is_refused_with_what_would_work(edit, message):
    with pytest.raises(GpuError, match=message):
        parse_pools([BASE | edit])


@pytest.mark.parametrize(
    ("other", "what"),
    [
        ({"name": "A100_10c"}, "name"),
        ({"name": "b", "alias": "a100-10c"}, "alias"),
        ({"name": "b", "resource_class": "CUSTOM_GPU_A100_10C"}, "resource class"),
    ],
)
def test_names_must_not_clash(other, what):
    with pytest.raises(GpuError, match=f"clashing {what}"):
        parse_pools([BASE, BASE | other])


@pytest.mark.parametrize("typed", [BASE, "a100", None])
def test_pools_must_be_a_list(typed):
    with pytest.raises(GpuError, match="must be a list"):
        parse_pools(typed)
