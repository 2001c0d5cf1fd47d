"""Pools as people type them in YAML."""

import re

import pytest
import yaml

from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.plugin_utils._config.pools import parse_pools


def pool(keys):
    [parsed] = parse_pools(yaml.safe_load(f"[{{name: p, profile: T4-4Q, {keys}}}]"))
    return parsed


@pytest.mark.parametrize(
    ("keys", "named"), [("", False), ("resource_class: null", False), ("resource_class: CUSTOM_GPU_P", True)]
)
def test_a_pool_knows_whether_its_class_was_given(keys, named):
    assert (pool(keys).resource_class, pool(keys).names_class) == ("CUSTOM_GPU_P", named)


def flavor(keys, sizes="vcpus: 2, ram: 4096, disk: 10"):
    [parsed] = pool(f"flavors: [{{name: f, {sizes}, {keys}}}]").flavors
    return parsed


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("cards:3b:00.0", 'Write `cards: "3b:00.0"`'),
        ("state:absent", "Write `state: absent`"),
        ("max_cards=1", "Write `max_cards: 1`"),
        ("per_card 2", "Write `per_card: 2`"),
        ("cards: T4,A100", 'use quotes: `cards: "T4,A100"`'),
        ("traits: CUSTOM_A, CUSTOM_B", 'use quotes: `traits: "CUSTOM_A,CUSTOM_B"`'),
        ("max_card: ", "unknown key max_card, with no value. Did you mean max_cards?"),
        ("cards: ", "has an empty `cards`"),
        ("Cards: null", "has an empty `cards`"),
        ("cards: []", "has an empty `cards`"),
        ("cards: ' , '", "has an empty `cards`"),
        ("cards: [null]", "has None in `cards`"),
    ],
)
def test_a_slip_in_a_pool_is_shown(keys, message):
    with pytest.raises(GpuError, match=re.escape(message)):
        pool(keys)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("gpus:2", "Write `gpus: 2`"),
        ("projects:research", "Write `projects: research`"),
        ("projects: research,teaching", 'use quotes: `projects: "research,teaching"`'),
        ("projects: [null]", "has None in `projects`"),
        ("projects: [no]", "has False in `projects`"),
        ("extra_specs: {hw:cpu_policy:dedicated}", "Write `hw:cpu_policy: dedicated`"),
        ("extra_specs: {hw:cpu_policy=dedicated}", "Write `hw:cpu_policy: dedicated`"),
        ("extra_specs: {hw:numa_cpus.0: 0,1}", "A comma ends a value, so hw:numa_cpus.0 is only 0"),
        ("extra_specs: {hw:cpu_policy: }", "Give text, a number or a boolean"),
        ("extra_specs: {a: 1, ' a': 2}", "has the extra spec a twice"),
        ("extra_specs: hw:cpu_policy=dedicated", "as in `{hw:cpu_policy: dedicated}`"),
    ],
)
def test_a_slip_in_a_flavor_is_shown(keys, message):
    with pytest.raises(GpuError, match=re.escape(message)):
        flavor(keys)


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ("ram: 32,768, disk: 1", "ram is only 32. Write the number without the comma: `ram: 32768`"),
        ("ram: 1,024, disk: 1", "ram is only 1. Write the number without the comma"),
        ("ram: '32,768', disk: 1", "Write it with digits only: 32768"),
        ("ram: 32G, disk: 1", "whole number of MiB, without a unit. For 32 GiB, write `ram: 32768`"),
        ("ram: 1.5 GiB, disk: 1", "write `ram: 1536`"),
        ("ram: 512, disk: 1TB", "whole number of GiB, without a unit. For 1 TiB, write `disk: 1024`"),
    ],
)
def test_a_size_is_never_cut_short_or_guessed(sizes, message):
    with pytest.raises(GpuError, match=re.escape(message)):
        flavor("vcpus: 2", sizes)


@pytest.mark.parametrize(
    "key", ["where", "max_cards", "per_card", "traits", "flavors", "state", "alias", "numa_policy", "one_time_use"]
)
def test_another_key_of_a_pool_without_a_value_is_unset(key):
    assert pool(f"{key}: ") == pool("")


@pytest.mark.parametrize("keys", ["gpus: ", "extra_specs: ", "projects: ", "projects: []", "projects: ''"])
def test_an_empty_key_of_a_flavor_is_unset(keys):
    assert flavor(keys) == flavor("")
