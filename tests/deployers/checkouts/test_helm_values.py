"""What Nova's own parsers read in each pod, once the real charts have rendered the collection's values."""

import json
from dataclasses import replace

import pytest
from deployers.checkouts.charts import Atmosphere, OpenStackHelm
from deployers.judge import nova_reads
from unit.deployers.orders import BY_IDS, GPU, NIC, OTHER_NIC, QAT, TITAN, Inputs, running

from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import MdevSection, NovaChange, Service
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.pods import TRACES
from ansible_collections.gpufleet.compute.plugins.plugin_utils._deployers.edits import DEPLOYERS

THEIR_VALUES = f"""
endpoints: {{oslo_cache: {{auth: {{memcache_secret_key: else-new-each-time}}}}}}
conf:
  nova:
    pci:
      passthrough_whitelist: '{json.dumps([BY_IDS, NIC])}'
      alias: '{json.dumps(QAT)}'
    mdev_nvidia-233:
      max_instances: 1
  overrides:
    nova_compute:
      labels:
        - label: {{key: kind, values: [big]}}
          conf: {{nova: {{DEFAULT: {{reserved_host_memory_mb: 9000}}}}}}
      hosts:
        - name: net1
          conf:
            nova:
              DEFAULT: {{host: 'y', console_host: '1e3', debug: yes}}
              pci: {{device_spec: '{json.dumps(OTHER_NIC)}'}}
        - name: gpu1
          conf: {{nova: {{compute: {{cpu_shared_set: 0-3}}}}}}
"""
PROGRAMS = {
    Service.COMPUTE: "nova-compute",
    Service.API: "nova-api",
    Service.SCHEDULER: "nova-scheduler",
    Service.CONDUCTOR: "nova-conductor",
    Service.PLACEMENT: "placement-api",
}
CONTROL = tuple(PROGRAMS)[1:]
EIGHT = MdevSection("nvidia-233", ("0000:41:00.0", "0000:3b:00.0"), "CUSTOM_EIGHT")
LIKE_A_TEMPLATE = {**TITAN, "name": "{{ fail 1 }} {% a %} {# $b"}


@pytest.fixture(params=[OpenStackHelm, Atmosphere])
def cluster(request, checkout, tmp_path):
    return request.param(checkout, tmp_path)


def ask(cluster, change, services, name, **fields):
    """Writes the values, and returns the command that deploys them."""
    inputs = Inputs(cluster.inputs, cluster.name)
    pods = []
    for service in services:
        project = PROGRAMS[service].partition("-")[0]
        pods.append(running({f"/etc/{project}/{project}.conf": cluster.file_of(PROGRAMS[service], name)}, service))
    order = replace(inputs.order(change, *pods, name=name), **fields)
    inputs.write(order)
    return DEPLOYERS[cluster.name].command(order)


def test_each_pod_gets_the_pools_settings_and_keeps_all_else(cluster):
    cluster.install(THEIR_VALUES, "conf: {placement: {placement: {max_allocation_candidates: 50}}}")
    others = [cluster.file_of("nova-compute", "net1"), cluster.file_of("nova-compute", "any", kind="big")]
    filters = nova_reads(cluster.file_of("nova-scheduler")).conf.filter_scheduler.enabled_filters
    assert ("FailureDomainFilter" in filters) == (cluster.name == "atmosphere")
    assert all(TRACES[service] in cluster.mounted_paths(program) for service, program in PROGRAMS.items())

    aliases = (TITAN, LIKE_A_TEMPLATE)
    change = NovaChange((GPU,), (BY_IDS,), aliases, mdev_types=(EIGHT,), report_in_placement=True)
    cluster.run(ask(cluster, change, [Service.COMPUTE], "gpu1"))

    gpu1 = nova_reads(cluster.file_of("nova-compute", "gpu1"))
    assert (gpu1.device_specs, set(gpu1.aliases)) == ([NIC, GPU], {"qat", "titan", LIKE_A_TEMPLATE["name"]})
    assert gpu1.mdev_types == {EIGHT.type: list(EIGHT.device_addresses)}
    assert (gpu1.conf["mdev_nvidia-233"].mdev_class, gpu1.conf["mdev_nvidia-233"].max_instances) == (
        "CUSTOM_EIGHT",
        None,
    )
    assert (gpu1.conf.pci.report_in_placement, gpu1.conf.compute.cpu_shared_set) == (True, "0-3")
    assert [cluster.file_of("nova-compute", "net1"), cluster.file_of("nova-compute", "any", kind="big")] == others

    wanted = ("PciPassthroughFilter", "NUMATopologyFilter")
    change = NovaChange(aliases=aliases, pci_in_placement=True, filters=wanted, placement_limits=True)
    cluster.run(ask(cluster, change, CONTROL, "ctl1"))

    api, scheduler, conductor = (nova_reads(cluster.file_of(PROGRAMS[service])) for service in CONTROL[:3])
    assert api.aliases == gpu1.aliases
    assert all(each.conf.filter_scheduler.pci_in_placement for each in (api, scheduler, conductor))
    assert scheduler.conf.filter_scheduler.enabled_filters == list(dict.fromkeys([*filters, *wanted]))
    placement = cluster.file_of("placement-api").splitlines()
    assert {"max_allocation_candidates = 50", "optimize_for_wide_provider_trees = true"} <= set(placement)

    removal = NovaChange(remove_device_specs=(GPU,), remove_aliases=("titan",), remove_mdev_types=(EIGHT.type,))
    cluster.run(ask(cluster, removal, [Service.COMPUTE], "gpu1"))

    gpu1 = nova_reads(cluster.file_of("nova-compute", "gpu1"))
    assert (gpu1.device_specs, gpu1.mdev_types, "titan" in gpu1.aliases) == ([NIC], {}, False)


def test_a_new_entry_replaces_the_pods_of_hosts_without_one_as_the_warning_says(cluster):
    def names():
        return [cluster.daemon_set(node)["metadata"]["name"] for node in ("gpu1", "plain")]

    cluster.install("{}")
    cluster.run(ask(cluster, NovaChange(mdev_types=(EIGHT,)), [Service.COMPUTE], "gpu1"))
    first = names()
    cluster.run(ask(cluster, NovaChange(remove_mdev_types=(EIGHT.type,)), [Service.COMPUTE], "gpu1"))
    assert names() == first

    cluster.run(ask(cluster, NovaChange(device_specs=(GPU,)), [Service.COMPUTE], "gpu2"))
    assert [old == new for old, new in zip(first, names(), strict=True)] == [True, False]

    for name in ("gpu1", "gpu2"):
        command = ask(cluster, NovaChange(), [Service.COMPUTE], name, drops_block=True)
    cluster.run(command)
    assert names() == ["nova-compute-default"] * 2
