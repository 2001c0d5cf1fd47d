import pytest

from ansible_collections.gpufleet.compute.plugins.module_utils._model.cloud import (
    CloudFacts,
    Hypervisor,
    Provider,
    find_root,
)
from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError

ROOTS = {"a": "gpu1.east", "b": "gpu1.west", "c": "gpu2.east", "d": "gpu3"}
CLOUD = CloudFacts(
    providers=(*(Provider(key, name, key) for key, name in ROOTS.items()), Provider("e", "child", "a", "a")),
    hypervisors=(Hypervisor("a", "gpu1.east", "gpu2"), Hypervisor("b", "gpu1.west", "gpu3")),
)


@pytest.mark.parametrize(
    ("compute_id", "names", "expected"),
    [
        ("c", ["gpu1.east"], "c"),
        ("unknown", ["gpu1", "gpu1.west"], None),
        (" C", [], "c"),
        (None, ["gpu1", "gpu1.west"], "b"),
        (None, ["gpu1", "gpu1.north"], None),
        (None, ["gpu1", "GPU1.West"], "b"),
        (None, ["gpu3"], "d"),
        (None, ["gpu2"], "a"),
        (None, ["GPU3.example.org"], "d"),
        (None, ["gpu2.west"], None),
        ("e", ["child"], None),
    ],
)
def test_the_most_certain_rule_decides(compute_id, names, expected):
    root = find_root(CLOUD, compute_id, names)
    assert (root and root.uuid) == expected


def test_an_ambiguous_name_is_refused():
    with pytest.raises(GpuError, match=r"gpu1\.east and gpu1\.west"):
        find_root(CLOUD, None, ["gpu1"])
