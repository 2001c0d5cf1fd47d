"""When each input is written, and what the operator is told meanwhile."""

from dataclasses import replace

import pytest
from unit.plan.cards import Gpu
from unit.plan.world import Host, World, flavor

from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import Settings
from ansible_collections.gpufleet.compute.plugins.plugin_utils._fleet.survey import Survey
from ansible_collections.gpufleet.compute.plugins.plugin_utils._plan.fleet.plan import Request, plan_fleet
from ansible_collections.gpufleet.compute.plugins.plugin_utils._plan.orders import orders_by_host
from ansible_collections.gpufleet.compute.plugins.plugin_utils._provision.deployer_dir import completed, rehearse

TITAN = {"name": "titan", "profile": "passthrough", "cards": "TITAN X", "flavors": [flavor("f")]}
TEN = {"name": "ten", "profile": "A100-10C"}
TWENTY = {"name": "twenty", "profile": "A100-20C"}


def fleet(model, **addresses):
    return World(**{name: Host([Gpu(model, address)]) for name, address in addresses.items()})


@pytest.fixture
def orders(tmp_path):
    def plan(world, pool, deployer="kolla", stale=(), limit=None, detected="packages", folder=tmp_path):
        def survey(name, nova, **fields):
            services = tuple(replace(config, stale=name in stale) for config in nova.services)
            nova = replace(nova, services=services, deployer=detected)
            return Survey(name, nova=nova, deployer_dir=str(folder or ""), **fields)

        surveys = [
            survey(name, host.nova, pools=[pool], facts=host.facts, deployer=deployer, node_set="gpus")
            for name, host in world.hosts.items()
            if name in (limit or world.hosts)
        ]
        control = "files" if deployer == "edpm" else deployer
        surveys.append(survey("ctl1", world.control_nova, in_play=not limit or "ctl1" in limit, deployer=control))
        hostvars = {name: {"gpu_nova_node_set": "gpus"} for name in world.hosts}
        surveys = completed(surveys, list(world.hosts), hostvars)
        plan = plan_fleet(Request(surveys, list(world.hosts), ["ctl1"], world.cloud))
        rehearse(plan)
        return orders_by_host(plan)

    return plan


def test_cards_then_computes_then_controllers_then_flavors(orders):
    world = fleet("titan", gpu1="0000:41:00.0")
    now = orders(world, TITAN)
    assert now["gpu1"]["inputs_wait"]
    assert now["gpu1"]["interim_inputs"]["change"]["device_specs"] == []

    world.gpu1.follow(now["gpu1"])
    now = orders(world, TITAN)
    assert not now["gpu1"]["inputs_wait"]
    assert "`kolla-ansible reconfigure -t nova --limit gpu1`" in now["gpu1"]["pending"][0]
    assert (now["gpu1"]["compute"], now["ctl1"]["controller_inputs"]) == (None, None)

    world.gpu1.configure(now["gpu1"]["inputs"]["change"])
    now = orders(world, TITAN, stale=["gpu1"])
    assert "have not restarted" in now["gpu1"]["pending"][0]
    assert now["ctl1"]["controller_inputs"] is None

    now = orders(world, TITAN)
    assert now["ctl1"]["controller_inputs"]["change"]["pci_in_placement"]
    assert (now["gpu1"]["pending"], now["ctl1"]["controller"], now["ctl1"]["flavors"]) == ([], None, [])

    world.provision([TITAN])
    world.flavors.clear()
    assert orders(world, TITAN, stale=["ctl1"])["ctl1"]["flavors"] == []
    assert [entry["name"] for entry in orders(world, TITAN)["ctl1"]["flavors"]] == ["f"]


@pytest.mark.parametrize("deployer", ["files", "kolla"])
def test_no_card_changes_until_nova_compute_has_restarted_without_it(orders, deployer):
    world = fleet("a100", gpu1="0000:41:00.0")
    world.provision([TEN])
    now = orders(world, TWENTY, deployer)["gpu1"]
    assert now["fence"]
    assert (now["layout"], now["inputs"]) == (None, now["interim_inputs"])

    world.gpu1.settings = Settings()
    now = orders(world, TWENTY, deployer, stale=["gpu1"])["gpu1"]
    assert (now["layout"], now["retire"], now["inputs"]) == (None, None, now["interim_inputs"])
    assert "restarted since" in now["pending"][0]
    assert orders(world, TWENTY, deployer)["gpu1"]["layout"]


def test_a_controller_with_nothing_to_learn_is_not_waited_for(orders):
    world = fleet("a100", gpu1="0000:41:00.0")
    world.provision([TEN])
    assert orders(world, TEN, stale=["ctl1"])["ctl1"]["pending"] == []


@pytest.mark.parametrize(("deployer", "choice"), [(None, "kolla or kayobe"), ("kayobe", "kayobe")])
def test_without_both_variables_nothing_is_written(orders, deployer, choice):
    now = orders(fleet("titan", gpu1="0000:41:00.0"), TITAN, deployer, detected="kolla", folder=None)["gpu1"]
    assert (now["inputs"], now["compute"]) == (None, None)
    assert f"set gpu_nova_deployer to {choice}, and gpu_nova_deployer_dir" in now["pending"][0]


def test_refuses_before_any_change(orders, tmp_path):
    world = fleet("titan", gpu1="0000:41:00.0")
    with pytest.raises(GpuError, match=r"gpu1: gpu_nova_deployer_dir is .*/none, which is no folder"):
        orders(world, TITAN, folder=tmp_path / "none")
    with pytest.raises(GpuError, match="Include it: --limit gpu1,ctl1"):
        orders(world, TITAN, limit=["gpu1"])
    with pytest.raises(GpuError, match="Did you mean kayobe"):
        orders(world, TITAN, "kayob")


def test_no_inputs_are_written_for_a_nova_whose_container_cannot_tell_its_version(tmp_path):
    nova = replace(fleet("titan", gpu1="0000:41:00.0").gpu1.nova, version=None)
    survey = Survey("gpu1", nova=nova, deployer="kolla", deployer_dir=str(tmp_path))
    with pytest.raises(GpuError, match=r"gpu1: Nova is here.*set gpu_nova_version"):
        completed([survey], ["gpu1"], {})
    assert completed([replace(survey, nova=replace(nova, services=()))], ["gpu1"], {})[0].destination


@pytest.mark.parametrize("name", ["{{ 6 * 7 }}", "../gpu1", "gpu1\n[pci]", "gpu*", "g" * 201])
def test_a_hosts_name_that_would_not_stay_text_is_refused(tmp_path, name):
    survey = Survey("gpu1", deployer="kolla", deployer_dir=str(tmp_path), deployer_host=name)
    with pytest.raises(GpuError, match=r"gpu1: gpu_nova_deployer_host is .* the name that kolla uses"):
        completed([survey], ["gpu1"], {})


def test_a_node_sets_config_map_waits_for_the_cards_of_all_its_hosts(orders):
    world = fleet("titan", gpu1="0000:41:00.0", gpu2="0000:41:00.0")
    world.gpu1.follow(orders(world, TITAN, "edpm")["gpu1"])
    assert orders(world, TITAN, "edpm")["gpu1"]["inputs_wait"]
    world.gpu2.follow(orders(world, TITAN, "edpm")["gpu2"])
    now = orders(world, TITAN, "edpm")
    assert not now["gpu2"]["inputs_wait"]
    assert now["gpu1"]["inputs"] == now["gpu2"]["inputs"] is not None


@pytest.mark.parametrize(
    ("address", "limit", "note"),
    [("0000:c1:00.0", None, "gpu2, with other settings"), ("0000:41:00.0", ["gpu1", "ctl1"], "--limit gpu1,gpu2")],
)
def test_a_config_map_that_might_not_suit_every_host_stays_as_it_is(orders, address, limit, note):
    now = orders(fleet("titan", gpu1="0000:41:00.0", gpu2=address), TITAN, "edpm", limit=limit)["gpu1"]
    assert now["inputs"] is None
    assert note in now["pending"][0]


def test_a_line_that_only_jinja_could_give_is_warned_of(orders, tmp_path, monkeypatch):
    warnings = []
    monkeypatch.setattr("ansible.utils.display.Display.warning", lambda _, text: warnings.append(text))
    (tmp_path / "nova.conf").write_text("[pci]\n{% if other %}\ndevice_spec = {{ nic }}\n{% endif %}\n")
    nic = '{"address": "0000:5e:00.1", "physical_network": "physnet1"}'
    orders(World(gpu1=Host([Gpu("titan", "0000:41:00.0")], Settings(device_specs=(nic,)))), TITAN)
    (warning,) = set(warnings)
    assert warning.startswith(f"gpu1: The host has device_spec = {nic}, which the deployer will drop unless Jinja")
