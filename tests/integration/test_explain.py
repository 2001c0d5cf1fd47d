"""The playbook explain, on servers that have really failed."""

import json
import shlex

import pytest
from integration.deployments import wait_for_api

from gpulab import Site
from gpulab.errors import LabError
from gpulab.services.images import IMAGE_ID

CARD, V100 = "0000:04:00.0", "0000:3b:00.0"
SIZE = {"vcpus": 2, "ram": 512, "disk": 1}
POOLS = [
    {"name": "whole", "profile": "passthrough", "cards": "TITAN X", "flavors": [{"name": "whole", **SIZE}]},
    {"name": "mdev", "profile": "V100-8Q", "flavors": [{"name": "mdev", **SIZE}]},
]
SITE = {
    "hosts": {
        "ctl1": {"controller": True},
        "gpu1": {"cards": [{"model": "titan-x", "address": CARD}, {"model": "v100", "address": V100}]},
        "gpu2": {"cards": [{"model": "titan-x", "address": CARD}]},
    }
}


@pytest.fixture(scope="module")
def provisioned(tmp_path_factory):
    with Site.up(SITE, tmp_path_factory.mktemp("site")) as site:
        run = site.playbook("gpufleet.compute.provision", variables={"gpu_pools": POOLS})
        assert run.rc == 0, run.output
        yield site


@pytest.fixture
def site(provisioned):
    yield provisioned
    provisioned.delete(*provisioned.servers())


def run_explain(site, *arguments, **question):
    variables = {f"gpu_explain_{name}": value for name, value in question.items()}
    return site.playbook("gpufleet.compute.explain", *arguments, variables=variables)


def explain(site, *arguments, **question):
    run = run_explain(site, *arguments, **question)
    assert (run.rc, set(run.changed.values())) == (0, {0}), run.output
    answers = json.loads((site.folder.report / "explain.json").read_text())["answers"]
    assert all(f": {each['cause']}\n" in run.output for each in answers)
    return answers


def test_a_full_pool_is_named_with_and_without_hosts_until_it_has_room_again(site, tmp_path):
    first, _, failed = (site.boot("whole", name=name) for name in ("Twin", "Twin", "Late (x2)"))
    (tmp_path / "plays.yml").write_text(
        "[{hosts: localhost, gather_facts: false, roles: [gpufleet.compute.gpu_explain], "
        "vars: {gpu_cloud: lab, gpu_explain_computes: [], gpu_explain_controllers: []}}]"
    )

    (answer,) = explain(site)

    assert (answer["server"], answer["flavor"], answer["cause"]) == (failed.id, "whole", "pool-full")
    assert answer["hosts"] == {"gpu1": "pool-full", "gpu2": "pool-full"}
    alone = site.playbook(tmp_path / "plays.yml", variables={"gpu_report_dir": str(tmp_path)})
    assert "pool-full: gpu1.lab.test and gpu2.lab.test." in alone.output
    assert "2 servers are named 'twin'" in run_explain(site, server="twin").output
    site.delete(first)
    assert explain(site, server=" late (X2)")[0]["cause"] == "fits-now"


def test_a_dead_card_explains_a_failed_build_and_a_failed_start(site):
    stopped = site.stop(site.boot("whole", host="gpu2"))
    for name in ("gpu1", "gpu2"):
        site.host(name).kill_card(CARD)
    built, _ = site.boot("whole"), site.start(stopped)

    for server, action, host in ((built, "create", "gpu1"), (stopped, "start", "gpu2")):
        (answer,) = explain(site, server=server.id)
        assert (answer["action"], answer["cause"]) == (action, "finding")
        assert [answer["findings"][0][key] for key in ("id", "host")] == ["card-dead", host]

    for name in ("gpu1", "gpu2"):
        site.host(name).revive_card(CARD)


def test_a_failed_move_is_explained_although_the_server_runs_on(site):
    whole, mdev = site.boot("whole", host="gpu1"), site.boot("mdev")
    assert explain(site, server=whole.id)[0]["cause"] == "no-failure"
    for move, server in ((site.live_migrate, whole), (site.migrate, mdev)):
        with pytest.raises(LabError):
            move(server)

    assert explain(site, server=whole.id)[0]["hosts"] == {"gpu2": "not-migratable"}
    assert [explain(site, server=mdev.id)[0][key] for key in ("action", "cause")] == ["migrate", "no-gpu"]


def test_a_flavor_is_held_against_a_projects_quota_and_the_fix_works(site):
    project = site.cloud.identity.find_project("research").id
    site.cloud.compute.put(f"/os-quota-sets/{project}", json={"quota_set": {"cores": 1}}, raise_exc=True)
    with pytest.raises(LabError, match="Quota exceeded for cores"):
        site.boot("mdev", cloud="lab-research")

    (answer,) = explain(site, flavor="MDEV", project="Research", image="lab")

    assert (answer["server"], answer["cause"]) == (None, "quota")
    assert shlex.split(answer["fix"].split("`")[1]) == ["openstack", "quota", "set", "--cores", "2", project]
    site.cloud.compute.put(f"/os-quota-sets/{project}", json={"quota_set": {"cores": 2}}, raise_exc=True)
    assert site.boot("mdev", cloud="lab-research").status == "ACTIVE"
    assert "No flavor has the name or id 'mdef'. Did you mean mdev?" in run_explain(site, flavor="mdef").output


def test_a_canary_boots_in_its_hosts_zone_and_is_skipped_where_another_project_has_the_host(site):
    compute, control = site.cloud.compute, site.host("ctl1")
    for host, metadata in (("gpu1", {"availability_zone": "east"}), ("gpu2", {"filter_tenant_id": "another"})):
        aggregate = compute.create_aggregate(name=host)
        compute.set_aggregate_metadata(aggregate, metadata)
        compute.add_host_to_aggregate(aggregate, host)
    text = control.read("/etc/nova/nova.conf").replace("[DEFAULT]", "[DEFAULT]\ndefault_schedule_zone = nova")
    control.write("/etc/nova/nova.conf", text.replace("ComputeFilter", "ComputeFilter,AggregateMultiTenancyIsolation"))
    control.run("systemctl restart nova-api nova-scheduler")
    wait_for_api(site)
    canaries = {"gpu_verify_canaries": True, "gpu_verify_canary_image": IMAGE_ID, "gpu_verify_canary_flavors": "whole"}

    run = site.playbook("gpufleet.compute.verify", variables=canaries)

    assert run.rc == 0, run.output
    outcomes = {each["host"]: each for each in json.loads((site.folder.report / "verify.json").read_text())["guests"]}
    assert outcomes["gpu1"]["id"]
    assert outcomes["gpu1"]["verdict"] != outcomes["gpu2"]["verdict"] == "skipped"
    assert "reserves it for other projects" in outcomes["gpu2"]["notes"][0]
    assert "must be in 'nova'" in explain(site, flavor="mdev")[0]["text"]
