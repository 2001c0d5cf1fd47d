"""Pools as people type them in YAML."""

import pytest
import yaml

from ansible_collections.gpufleet.compute.plugins.plugin_utils._plan.pools import parse_pools


def pool(keys):
    [parsed] = parse_pools(yaml.safe_load(f"[{{name: p, profile: T4-4Q, {keys}}}]"))
    return parsed


@pytest.mark.parametrize(
    ("keys", "named"), [("", False), ("resource_class: null", False), ("resource_class: CUSTOM_GPU_P", True)]
)
def test_a_pool_knows_whether_its_class_was_given(keys, named):
    assert (pool(keys).resource_class, pool(keys).names_class) == ("CUSTOM_GPU_P", named)
