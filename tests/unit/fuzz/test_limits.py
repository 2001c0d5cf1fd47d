"""The limits in docs/reference/limits.md, and input within them on which a careless pattern would backtrack."""

import contextlib
import functools
import json

import pytest
from unit.fuzz.parsers import INVENTORY, PARSERS

from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.ini import read_text

LONG = 400_000
POOL = {"name": "a", "profile": "T4-4Q"}
FLAVOR = {"name": "f", "vcpus": 1, "ram": 1, "disk": 0}
DOUBLED = functools.reduce(lambda inner, _: [inner, inner], range(40), [])
NESTED = "[" * 900 + "]" * 900
MERGES = "a0: &a0 {a: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(22))
REFERENCES = "[pci]\nalias = $a0\na40 =\n" + "".join(f"a{n} = $a{n + 1}$a{n + 1}\n" for n in range(40))

REFUSED = [
    ("nova.conf", "\n" * 50_001, "more than 50,000 lines"),
    ("nova.conf", "[a]\nb =\n" + " c\n" * 1000, "line 2 of nova.conf has more than 1,000 lines"),
    ("nova.conf", "[devices]\nenabled_mdev_types = " + "a," * 1001, "more than 1,000 types"),
    ("nova.conf", REFERENCES, "over 100 values"),
    ("device_spec", NESTED, "not strict JSON"),
    ("device_spec", "[" * LONG, "not strict JSON"),
    ("device_spec", json.dumps({"address": {"bus": "(|){60}x"}}), "too intricate"),
    ("device_spec", json.dumps({"address": {"bus": "(|)" * 60 + "x"}}), "too intricate"),
    ("device_spec", json.dumps({"address": {"bus": "((a)|b?|c?)" * 18 + "x"}}), "too intricate"),
    ("device_spec", json.dumps({"address": {"bus": r"(||\(a){60}x"}}), "too intricate"),
    ("device_spec", json.dumps({"address": {"bus": "a{99999999999}"}}), "no regular expression"),
    ("state file", "[" * LONG, "damaged"),
    ("kolla", "#" * (2**21 + 1), "larger than 2 MiB"),
    ("kolla", "\n" * 50_001, "more than 50,000 lines"),
    ("kolla", "{% if a %}" * 2001, "more than 2,000 Jinja statements"),
    ("kolla", "[a]\nb =\n" + " c\n" * 1000, "more than 1,000 lines"),
    ("kolla's block", "# BEGIN gpufleet.compute nova-compute\n" * 40_000, "damaged"),
    ("variables as text", "a: " + "[" * 60 + "]" * 60, "nested more than 50 deep"),
    ("variables as text", "- " * 900, "not valid YAML"),
    ("variables as text", "nova_pci_alias: &a [*a]", "nested more than 50 deep"),
    ("variables as text", MERGES, "more than 1,000,000 values"),
    ("variables as text", "nova_enabled_mdev_types: [{type: []}]", "Write it as a plain list"),
    ("inventory", json.dumps({**INVENTORY, "nova_compute": {"hosts": ["gpu1"], "children": ["nova_all"]}}), "no valid"),
    ("gpu_pools", [POOL] * 1001, "more than 1,000 pools"),
    ("gpu_pools", [{**POOL, "cards": DOUBLED}], "more than 1,000,000 values"),
    ("gpu_pools", [{**POOL, "per_card": "9" * 5000}], "more than 4,096 characters"),
    ("gpu_pools", [{**POOL, "where": "(" * 2000}], "nested more than 100 deep"),
    ("gpu_pools", [{**POOL, "where": "a" + "||a" * 1000}], "nested more than 100 deep"),
    ("gpu_pools", [{**POOL, "flavors": [{**FLAVOR, "gpus": 10**9}]}], "at most 256"),
    ("gpu_pools", [{**POOL, "flavors": [{**FLAVOR, "extra_specs": {"a": None}}]}], "Give text"),
    ("vgpu_definitions", [{"pci_address": DOUBLED}], "more than 1,000,000 values"),
]
# A start, and what is repeated after it.
FLOODS = [
    ("nova.conf", "[pci]\nalias = ", "["),
    ("nova.conf", "[pci]\nalias = a\n a", " "),
    ("nova.conf", "[a]\nb = ://", ","),
    ("alias as text", "", "["),
    ("unit", "Id=a\nLoadState=loaded\nExecStart=", "argv[]="),
    ("unit", "Id=a\nLoadState=loaded\nEnvironment=", '"\\'),
    ("process title", "a: ", "["),
    ("process title", "a: [", "] "),
    ("init script", "", "\n"),
    ("log", "ValueError: ", "://"),
    ("log", "ValueError: ", "token='"),
    ("log", "", "a."),
    ("log", "", "ERROR "),
    ("version", "31.", "1"),
    ("guest", "", "gpufleet["),
    ("kolla", "", "{#       "),
    ("kolla", "[pci]\nalias = a", " "),
    ("kolla", "{% if", " "),
    ("kolla", "", "# BEGIN gpufleet.compute other\n"),
    ("variables as text", "a: 1\r\n", f"# {'b' * 9000}\r\n"),
]


@pytest.mark.parametrize(("name", "value", "message"), REFUSED, ids=[f"{name}: {text}" for name, _, text in REFUSED])
def test_input_past_a_limit_is_refused(tmp_path, name, value, message):
    with pytest.raises(GpuError, match=message):
        PARSERS[name].parse(value, tmp_path)


@pytest.mark.parametrize(("name", "start", "piece"), FLOODS, ids=lambda text: text[:20])
def test_a_flood_takes_no_longer_than_its_size(tmp_path, name, start, piece):
    with contextlib.suppress(GpuError):
        PARSERS[name].parse(start + piece * (LONG // len(piece)) + "z %}", tmp_path)


def test_a_file_without_end_is_not_read_to_its_end():
    with pytest.raises(GpuError, match="larger than 2 MiB"):
        read_text("/dev/zero")
