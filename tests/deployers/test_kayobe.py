"""Each release of Kayobe on the collection's inputs, which lie between its base and a later environment."""

import shlex

import pytest
from deployers.judge import nova_reads
from deployers.kayobe import RELEASES, Kayobe, value_of
from deployers.kolla_ansible import KollaAnsible
from unit.deployers.orders import GPU, NIC, TITAN, Inputs, line, running, unordered
from unit.deployers.test_kayobe import WRITTEN_BY_0_2_0

from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import NovaChange, Service
from ansible_collections.gpufleet.compute.plugins.plugin_utils._deployers.kolla import deployer

CONTROL = NovaChange(aliases=(TITAN,), pci_in_placement=True, filters=("PciPassthroughFilter",), placement_limits=True)
SERVICES = [running({}, service) for service in (Service.API, Service.SCHEDULER, Service.CONDUCTOR, Service.PLACEMENT)]
NIC_FOR_KOLLAS_PASS = (
    "[pci]\n{% raw %}{% if inventory_hostname == 'gpu1' %}\n" + line("device_spec", NIC) + "{% endif %}{% endraw %}\n"
)
QUOTA = "[quota]\ncores = 77\n"


@pytest.fixture(scope="module", params=RELEASES)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def kayobe(release, tmp_path_factory):
    kolla = KollaAnsible(tmp_path_factory.mktemp("kayobe")).prepare(control=["ctl1"], compute=["gpu1"])
    return Kayobe(release, kolla).prepare()


@pytest.fixture(scope="module")
def rendered(release, kayobe):
    base, own, later = (Inputs(layer / "kolla/config", "kayobe") for layer in kayobe.layers)
    own["nova.conf"] = NIC_FOR_KOLLAS_PASS
    base["nova/gpu1/nova-compute.conf"] = QUOTA
    own["nova/nova-api.conf"], later["nova/nova-api.conf"] = WRITTEN_BY_0_2_0, QUOTA
    own["nova/nova-scheduler.conf"], later["nova/nova-scheduler.conf"] = "[quota]\nram = 1\n", "cores = 77\n"
    later["nova/nova-conductor.conf"] = QUOTA
    # The collection never edits this file, so its block stays as it was.
    own["nova/nova-metadata.conf"], later["nova/nova-metadata.conf"] = WRITTEN_BY_0_2_0, QUOTA

    changes = [
        own.order(NovaChange(device_specs=(GPU,)), major=RELEASES[release]),
        own.order(CONTROL, *SERVICES, name="ctl1", major=RELEASES[release]),
    ]
    for change in changes:
        own.write(change)
    (words,) = deployer.argument_lists(changes)
    kayobe.reconfigure(*words[1:])
    return kayobe.kolla.rendered("gpu1") | kayobe.kolla.rendered("ctl1")


def test_the_pools_reach_every_service(rendered):
    assert unordered(*nova_reads(rendered["nova-compute"]).device_specs) == unordered(GPU, NIC)
    assert set(nova_reads(rendered["nova-api"]).aliases) == {"titan"}
    assert "PciPassthroughFilter" in nova_reads(rendered["nova-scheduler"]).conf.filter_scheduler.enabled_filters
    assert nova_reads(rendered["nova-conductor"]).conf.filter_scheduler.pci_in_placement
    assert "max_allocation_candidates = 1000" in rendered["placement-api"]


@pytest.mark.parametrize("program", ["nova-compute", "nova-api", "nova-scheduler", "nova-conductor"])
def test_the_files_of_other_environments_keep_their_meaning(rendered, program):
    assert nova_reads(rendered[program]).conf.quota.cores == 77


def test_an_old_block_costs_the_next_file_its_first_line_under_some_releases(rendered, release, kayobe):
    joined = (kayobe.kolla.config / "nova/nova-metadata.conf").read_text()
    assert ("[quota]\ncores" in joined.replace("nova-api[quota]", "")) == (release not in (19, 20))


def test_the_printed_command_has_kolla_ansible_deploy_only_nova_on_only_that_host(release, kayobe, tmp_path):
    printed = deployer.command(Inputs(tmp_path, "kayobe").order(NovaChange(), major=RELEASES[release]))
    calls = [call for call in kayobe.calls_of(*shlex.split(printed)[1:]) if call[0] == "kolla-ansible"]
    scopes = {call[1]: (value_of("--tags", call), value_of("--limit", call)) for call in calls}
    assert scopes["deploy"] == scopes["prechecks"] == ("nova", "gpu1")
