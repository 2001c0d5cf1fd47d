"""When each input is written, and what the operator is told meanwhile."""

from dataclasses import replace

import pytest
from unit.plan.cards import Gpu
from unit.plan.world import Host, World, flavor, kinds, pending, the

from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import Settings
from ansible_collections.gpufleet.compute.plugins.plugin_utils._fleet.survey import Survey
from ansible_collections.gpufleet.compute.plugins.plugin_utils._plan.fleet.plan import Request, plan_fleet
from ansible_collections.gpufleet.compute.plugins.plugin_utils._plan.sequence import sequence
from ansible_collections.gpufleet.compute.plugins.plugin_utils._provision.deployer_dir import completed, rehearse
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.nova import WriteDeployerInputs
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.stages import Stage

TITAN = {"name": "titan", "profile": "passthrough", "cards": "TITAN X", "flavors": [flavor("f")]}
TEN = {"name": "ten", "profile": "A100-10C"}
TWENTY = {"name": "twenty", "profile": "A100-20C"}


def fleet(model, **addresses):
    return World(**{name: Host([Gpu(model, address)]) for name, address in addresses.items()})


def inputs(planned, name, stage=Stage.COMPUTE):
    """What is written for a host in that stage, or None."""
    step = the(WriteDeployerInputs, planned.of_host(name).of(stage))
    return step and step.change


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def planned_for(tmp_path, warnings):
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
        warnings.extend(rehearse(plan).warnings)
        return sequence(plan)

    return plan


def test_cards_then_computes_then_controllers_then_flavors(planned_for):
    world = fleet("titan", gpu1="0000:41:00.0")
    now = planned_for(world, TITAN)
    assert kinds(now.of_host("gpu1")) == ["WriteDeployerInputs", "LayOutCards"]
    assert inputs(now, "gpu1", Stage.HARDWARE).change.device_specs == ()

    world.take_round("gpu1", now.of_host("gpu1"))
    now = planned_for(world, TITAN)
    assert "`kolla-ansible reconfigure -t nova --limit gpu1`" in pending(now.of_host("gpu1"))
    assert (kinds(now.of_host("gpu1")), kinds(now.of_host("ctl1"))) == (["WriteDeployerInputs"], [])

    world.gpu1.configure(inputs(now, "gpu1").change)
    now = planned_for(world, TITAN, stale=["gpu1"])
    assert "have not restarted" in pending(now.of_host("gpu1"))
    assert kinds(now.of_host("ctl1")) == []

    now = planned_for(world, TITAN)
    assert inputs(now, "ctl1", Stage.CONTROLLER).change.pci_in_placement
    assert (now.of_host("gpu1").pending, kinds(now.of_host("ctl1")), kinds(now.cloud)) == (
        (),
        ["WriteDeployerInputs"],
        [],
    )

    world.provision([TITAN])
    world.flavors.clear()
    assert kinds(planned_for(world, TITAN, stale=["ctl1"]).cloud) == []
    assert [entry["name"] for step in planned_for(world, TITAN).cloud for entry in step.entries] == ["f"]


@pytest.mark.parametrize("deployer", ["files", "kolla"])
def test_no_card_changes_until_nova_compute_has_restarted_without_it(planned_for, deployer):
    world = fleet("a100", gpu1="0000:41:00.0")
    world.provision([TEN])
    now = planned_for(world, TWENTY, deployer)
    assert kinds(step for step in now.of_host("gpu1") if not step.is_routine) == ["FenceProviders"]
    assert inputs(now, "gpu1") == inputs(now, "gpu1", Stage.HARDWARE)

    world.gpu1.settings = Settings()
    now = planned_for(world, TWENTY, deployer, stale=["gpu1"])
    assert kinds(step for step in now.of_host("gpu1") if not step.is_routine) == ["FenceProviders"]
    assert inputs(now, "gpu1") == inputs(now, "gpu1", Stage.HARDWARE)
    assert "restarted since" in pending(now.of_host("gpu1"))
    assert "LayOutCards" in kinds(planned_for(world, TWENTY, deployer).of_host("gpu1"))


def test_a_controller_with_nothing_to_learn_is_not_waited_for(planned_for):
    world = fleet("a100", gpu1="0000:41:00.0")
    world.provision([TEN])
    assert planned_for(world, TEN, stale=["ctl1"]).of_host("ctl1").pending == ()


@pytest.mark.parametrize(("deployer", "choice"), [(None, "kolla, kayobe or osism"), ("kayobe", "kayobe")])
def test_without_both_variables_nothing_is_written(planned_for, deployer, choice):
    now = planned_for(fleet("titan", gpu1="0000:41:00.0"), TITAN, deployer, detected="kolla", folder=None).of_host(
        "gpu1"
    )
    assert kinds(now) == ["LayOutCards"]
    assert f"set gpu_nova_deployer to {choice}, and gpu_nova_deployer_dir" in pending(now)


def test_refuses_before_any_change(planned_for, tmp_path):
    world = fleet("titan", gpu1="0000:41:00.0")
    with pytest.raises(GpuError, match=r"gpu1: gpu_nova_deployer_dir is .*/none, which is no folder"):
        planned_for(world, TITAN, folder=tmp_path / "none")
    with pytest.raises(GpuError, match="Include it: --limit gpu1,ctl1"):
        planned_for(world, TITAN, limit=["gpu1"])
    with pytest.raises(GpuError, match="Did you mean kayobe"):
        planned_for(world, TITAN, "kayob")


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


def test_a_node_sets_config_map_waits_for_the_cards_of_all_its_hosts(planned_for):
    world = fleet("titan", gpu1="0000:41:00.0", gpu2="0000:41:00.0")
    world.take_round("gpu1", planned_for(world, TITAN, "edpm").of_host("gpu1"))
    assert inputs(planned_for(world, TITAN, "edpm"), "gpu1") is None
    world.take_round("gpu2", planned_for(world, TITAN, "edpm").of_host("gpu2"))
    now = planned_for(world, TITAN, "edpm")
    assert inputs(now, "gpu1") == inputs(now, "gpu2") is not None


@pytest.mark.parametrize(
    ("address", "limit", "note"),
    [("0000:c1:00.0", None, "gpu2, with other settings"), ("0000:41:00.0", ["gpu1", "ctl1"], "--limit gpu1,gpu2")],
)
def test_a_config_map_that_might_not_suit_every_host_stays_as_it_is(planned_for, address, limit, note):
    world = fleet("titan", gpu1="0000:41:00.0", gpu2=address)
    for name in world.hosts:
        world.take_round(name, planned_for(world, TITAN, "edpm").of_host(name))
    now = planned_for(world, TITAN, "edpm", limit=limit)
    assert inputs(now, "gpu1") is None
    assert note in pending(now.of_host("gpu1"))


def test_a_line_that_only_jinja_could_give_is_warned_of(planned_for, tmp_path, warnings):
    (tmp_path / "nova.conf").write_text("[pci]\n{% if other %}\ndevice_spec = {{ nic }}\n{% endif %}\n")
    nic = '{"address": "0000:5e:00.1", "physical_network": "physnet1"}'
    planned_for(World(gpu1=Host([Gpu("titan", "0000:41:00.0")], Settings(device_specs=(nic,)))), TITAN)
    (warning,) = set(warnings)
    assert warning.startswith(f"gpu1: The host has device_spec = {nic}, which the deployer will drop unless Jinja")


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("Kolla-Ansible", "kolla"),
        ("OpenStack-Ansible ", "openstack_ansible"),
        ("openstack helm", "openstack_helm"),
        ("RHOSO", "edpm"),
    ],
)
def test_a_deployer_may_be_named_as_its_makers_write_it(typed, name):
    assert Survey("gpu1", deployer=typed).named_deployer == name
