"""Messages that once said something untrue, each in the situation that made it so."""

import io
from dataclasses import replace
from http import HTTPStatus
from types import SimpleNamespace

import pytest
import requests
from unit.audit.advice.test_deployers import under
from unit.audit.builders import A, found, mdev, passthrough
from unit.audit.cases import POOL, VF, with_section
from unit.plan.cards import Gpu
from unit.plan.world import Host, World, flavor

from ansible_collections.gpufleet.compute.plugins.module_utils._cloud.api import Api
from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.plugin_utils._nova.address_space import PASSTHROUGH_TRAIT
from ansible_collections.gpufleet.compute.plugins.plugin_utils._plan.fleet.plan import plan_fleet
from ansible_collections.gpufleet.compute.plugins.plugin_utils._provision.summary import Summary
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.cloud import SetFlavors

WHOLE = {"name": "whole", "profile": "passthrough", "flavors": [flavor("f")]}


def test_a_preview_with_a_held_card_does_not_say_that_anything_is_done():
    summary = Summary(playbook="provision", is_preview=True, held={"gpu1": [f"A guest has {A}."]})
    summary.add_preview({None: [SetFlavors(entries=({"name": "f"},), existing=frozenset())]})

    lines = summary.lines()

    assert (lines[0], lines[-1]) == (
        "Would change: flavors.",
        "Next: to carry this out, run the same command without --check.",
    )
    assert "done" not in " ".join(lines)


def test_a_refused_alias_does_not_claim_that_hosts_which_were_not_read_have_it():
    world = World(gpu1=Host([Gpu("v100", A)]), gpu2=Host([Gpu("titan", A)]))
    pools = [WHOLE | {"cards": "V100"}, WHOLE | {"name": "other", "cards": "10de:17c2", "flavors": []}]
    world.provision(pools)

    with pytest.raises(GpuError, match=r"hosts outside this run may have it too\. Run without --limit"):
        world.plan([pools[0] | {"numa_policy": "required"}, pools[1]], limit=["gpu1", "ctl1"])
    assert world.plan([pools[0] | {"numa_policy": "required"}, pools[1]])


def test_a_new_nova_without_the_trait_for_wide_guests_is_told_of_the_trait():
    world = World(gpu1=Host([Gpu("h100", f"0000:{bus}:00.0", driver="vfio-pci") for bus in range(41, 49)]))
    request = world.request([WHOLE | {"cards": "H100", "flavors": [flavor("f", gpus=8)]}])
    roots = tuple(replace(provider, traits=()) for provider in request.cloud.providers)

    (warning,) = (
        each
        for each in plan_fleet(replace(request, cloud=replace(request.cloud, providers=roots))).warnings
        if "address bits" in each
    )

    assert f"needs the trait {PASSTHROUGH_TRAIT}" in warning
    assert "needs Nova" not in warning
    assert not [each for each in plan_fleet(request).warnings if "address bits" in each]


def test_a_kolla_container_with_old_settings_is_sent_to_kolla():
    site = passthrough(service={"stale": True, "unit": "kolla-nova_compute-container"})

    (finding,) = found(under("kolla", site), "config-pending")

    assert "`kolla-ansible reconfigure -t nova --limit gpu1`" in finding.fix
    assert "provision" not in finding.fix


@pytest.mark.parametrize("folder", [None, "/etc/kolla/config"])
def test_the_deployers_folder_is_asked_for_only_where_it_is_not_set(folder):
    site = with_section(mdev(record={"pools": [POOL]}), VF[:3])
    snapshot = under("kolla", site, deployer="kolla", deployer_dir=folder)

    (fix,) = [each.fix for each in found(snapshot, "config-pending") if each.host == "gpu1"]

    assert "command for kolla that it prints" in fix
    assert ("gpu_nova_deployer_dir" in fix) == (folder is None)


def test_an_administrator_of_the_system_is_told_to_use_a_project():
    refusal = requests.Response()
    refusal.status_code, refusal.raw = HTTPStatus.FORBIDDEN, io.BytesIO(b"Policy doesn't allow this.")
    session = SimpleNamespace(get_auth_headers=dict, request=lambda *arguments, **keywords: refusal)

    with pytest.raises(GpuError, match="admin role in a project, and not for the system"):
        Api("Nova", "compute", session, "").get("/servers")
