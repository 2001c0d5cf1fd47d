"""Filters and guests' NUMA nodes, held against Nova's own code."""

import contextlib

from hypothesis import given, settings
from hypothesis import strategies as st
from nova import exception, objects
from nova.scheduler import filters as nova_filters
from nova.scheduler.filters import extra_specs_ops
from nova.virt import hardware

from ansible_collections.gpufleet.compute.plugins.module_utils._model.cloud import Flavor
from ansible_collections.gpufleet.compute.plugins.module_utils._model.numa import cpu_set
from ansible_collections.gpufleet.compute.plugins.plugin_utils._nova import filters
from ansible_collections.gpufleet.compute.plugins.plugin_utils._nova.guest_topology import (
    InvalidRequestError,
    topology_of,
)

objects.register_all()
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)
WORDS = st.sampled_from(["gold", "go", "7", "10", "7.0", "<or>"])
OPERATORS = st.sampled_from(["", *extra_specs_ops.op_methods, "<or>"])
SPECS = {
    "hw:cpu_policy": ["dedicated", "shared"],
    "hw:numa_nodes": ["1", "2", "3"],
    "hw:mem_page_size": ["small", "large", "any", "2048", "2MB", "1GB", "huge"],
}
PROPERTIES = {"hw_cpu_policy": ["dedicated", "shared"], "hw_mem_page_size": ["2MB"]}
PAGE_NAMES = {hardware.MEMPAGES_SMALL: "small", hardware.MEMPAGES_LARGE: "large", hardware.MEMPAGES_ANY: "any"}


def some_of(choices):
    return st.fixed_dictionaries({}, optional={key: st.sampled_from(values) for key, values in choices.items()})


def test_the_filters_are_those_that_nova_has():
    assert {each.__name__ for each in nova_filters.all_filters()} == set(filters.PRESENT)


@seeded
@given(WORDS, OPERATORS, st.lists(WORDS, min_size=1, max_size=3))
def test_an_extra_spec_matches_as_in_nova(value, operator, words):
    spec, expected = " ".join([operator, *words]).strip(), False
    with contextlib.suppress(ValueError, IndexError):
        expected = extra_specs_ops.match(value, spec)

    assert filters.matches(value, spec) == expected


@seeded
@given(st.lists(st.sampled_from(["0", "3", "2-9", "^3", " ^4-5", "12 "]), min_size=1, max_size=4).map(",".join))
def test_a_list_of_cpus_is_read_as_in_nova(text):
    assert cpu_set(text) == hardware.parse_cpu_spec(text)


@seeded
@given(some_of(SPECS), some_of(PROPERTIES))
def test_a_guest_gets_the_nodes_that_nova_gives_it(specs, properties):
    flavor = objects.Flavor(vcpus=4, memory_mb=4096, extra_specs=specs)
    try:
        theirs = hardware.numa_get_constraints(flavor, objects.ImageMeta.from_dict({"properties": properties}))
        expected = theirs and [
            (len(cell.cpuset), len(cell.pcpuset), cell.memory, PAGE_NAMES.get(cell.pagesize, cell.pagesize))
            for cell in theirs.cells
        ]
    except exception.NovaException:
        expected = "refused"

    try:
        ours = topology_of(Flavor("f", 4, 4096, 1, specs), properties)
        found = ours and [(each.shared_cpus, each.pinned_cpus, each.memory_mb, ours.page_size) for each in ours.cells]
    except InvalidRequestError:
        found = "refused"

    assert found == expected
