"""A cloud that others use too: their pauses, their servers' operations, namesakes, regions and a cell that is down."""

import contextlib
import sqlite3
import uuid

import pytest
import yaml
from integration.plays import mdevs_of, run_module

from gpulab import Site
from gpulab.cloud import accounts, settings
from gpulab.cloud.endpoints import Endpoints
from gpulab.waiting import wait_for

CARD = "0000:3b:00.0"
HOSTS = {
    "ctl1": {"controller": True, "nova_conf": "[api]\nmax_limit = 2"},
    "gpu1": {"cards": [{"model": "t4", "address": CARD}]},
    "gpu2": {"cards": [{"model": "t4", "address": CARD}]},
}
GPU1 = {"names": ["gpu1"]}
OF_A_RUN = "Paused by gpufleet.compute for a restart"
STALE = "_pci_0000_d8_00_0"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site.up({"hosts": HOSTS}, tmp_path_factory.mktemp("neighbours")) as site:
        yield site


@pytest.fixture(scope="module")
def servers(site):
    """By name, the oldest first."""
    site.cloud.compute.create_flavor(name="plain", vcpus=1, ram=512, disk=1)
    booted = {name: site.boot("plain", host=host, name=name) for name, host in (("far", "gpu2"), ("near", "gpu1"))}
    return booted | {"theirs": site.boot("plain", name="theirs {{ 6 * 7 }}", cloud="lab-research")}


def sql(site, database, statement, *values):
    with contextlib.closing(sqlite3.connect(site.folder.cloud / f"{database}.db", timeout=60)) as opened, opened:
        return opened.execute(statement, values).fetchall()


def call(site, module, **arguments):
    return run_module(site, module, localhost={"cloud": "lab", **arguments})["localhost"]


def play(site, playbook, *arguments, profile="T4-4Q"):
    pools = [{"name": "t4", "profile": profile}]
    return site.playbook(f"gpufleet.compute.{playbook}", *arguments, variables={"gpu_pools": pools})


def service(site, host):
    (row,) = site.cloud.compute.get(f"/os-services?host={host}", microversion="2.69").json()["services"]
    return row["status"], row.get("disabled_reason")


def set_service(site, host, action, **more):
    body = {"host": host, "binary": "nova-compute", **more}
    site.cloud.compute.put(f"/os-services/{action}", json=body, microversion="2.52").raise_for_status()


def providers(site):
    return {provider.name: provider.id for provider in site.cloud.placement.resource_providers()}


def add_stale_provider(site, host):
    root, placement = f"{host}.lab.test", site.cloud.placement
    made = placement.create_resource_provider(name=root + STALE, parent_provider_id=providers(site)[root])
    body = {"resource_provider_generation": 0, "inventories": {"VGPU": {"total": 1}}}
    placement.put(f"/resource_providers/{made.id}/inventories", json=body).raise_for_status()
    return made.name


@contextlib.contextmanager
def in_state(site, server, task_state, age="0 days"):
    """Holds a server at a moment that Nova would pass in a second."""
    change = "UPDATE instances SET task_state = ?, updated_at = datetime('now', ?) WHERE uuid = ?"
    sql(site, "nova_cell1", change, task_state, f"-{age}", server.id)
    try:
        yield
    finally:
        sql(site, "nova_cell1", change, None, "0 days", server.id)


def test_servers_are_read_with_their_project_and_age(site, servers):
    read = {each["id"]: each for each in call(site, "gpu_cloud_info", gather=["servers"])["cloud_facts"]["servers"]}

    theirs = read[servers["theirs"].id]
    assert (theirs["name"], theirs["project_name"]) == ("theirs {{ 6 * 7 }}", "research")
    assert theirs["created"] == site.cloud.compute.get_server(theirs["id"]).created_at


def test_servers_are_read_without_a_list_of_projects(site, servers):
    endpoints = Endpoints.load(site.folder)
    cloud = {"auth": accounts.ADMIN.auth(endpoints), "identity_endpoint_override": endpoints.urls["placement"]}

    read = call(site, "gpu_cloud_info", cloud=cloud, gather=["servers"])["cloud_facts"]["servers"]

    assert [(bool(each["project_id"]), each["project_name"]) for each in read] == [(True, None)] * len(servers)


def test_a_server_that_is_being_built_hides_no_older_one(site, servers):
    """For a moment such a server is both a request and an instance, which makes its page short."""
    sql(site, "nova_api", "CREATE TABLE kept AS SELECT * FROM build_requests")
    keep = "INSERT INTO kept SELECT * FROM build_requests WHERE id = old.id"
    sql(site, "nova_api", f"CREATE TRIGGER keep BEFORE DELETE ON build_requests BEGIN {keep}; END")
    newest = site.boot("plain", name="newest")
    sql(site, "nova_api", "DROP TRIGGER keep")
    sql(site, "nova_api", "INSERT INTO build_requests SELECT * FROM kept")
    try:
        read = call(site, "gpu_cloud_info", gather=["servers"])["cloud_facts"]["servers"]
    finally:
        sql(site, "nova_api", "DELETE FROM build_requests")
        site.delete(newest)

    assert sorted(each["id"] for each in read) == sorted(each.id for each in (newest, *servers.values()))


def pause_at_once(site, host="gpu1"):
    """Returns what the pause would have waited for."""
    result = call(site, "nova_service_pause", host={"names": [host]}, timeout=0)
    set_service(site, host, "enable")
    return result["msg"] if result["failed"] else ""


def test_a_pause_waits_for_a_snapshot(site, servers):
    near = servers["near"]
    with site.host("gpu1").stall("upload") as stall:
        site.snapshot(near, wait=False)
        stall.wait_until_reached()
        awaited = pause_at_once(site)
    site.wait(near)

    assert "image_" in awaited
    assert near.id in awaited


def test_a_pause_waits_for_a_server_that_is_evacuated_to_the_host(site, servers):
    """Until its rebuild ends, only an allocation ties it to its new host."""
    refugee = site.boot("plain", host="gpu2", name="refugee")
    site.fail_host("gpu2")
    with site.host("gpu1").stall("start") as stall:
        site.evacuate(refugee, wait=False)
        stall.wait_until_reached()
        awaited = pause_at_once(site)
    site.delete(site.wait(refugee))
    site.recover_host("gpu2")

    assert refugee.id in awaited


@pytest.mark.parametrize(
    ("task_state", "age", "waits"),
    [("reboot_started_hard", "0 days", True), ("deleting", "0 days", False), ("image_uploading", "30 days", False)],
)
def test_a_pause_waits_for_other_tasks_unless_nova_resumes_or_has_abandoned_them(site, servers, task_state, age, waits):
    with in_state(site, servers["near"], task_state, age=age):
        awaited = pause_at_once(site)

    assert (servers["near"].id in awaited, bool(awaited)) == (waits, waits)


def test_a_pause_waits_for_a_volume_swap_which_sets_no_task_state(site, servers):
    """The lab has no volumes, so the record of the server's creation is made into that of a swap."""
    near = servers["near"]
    ((action,),) = sql(site, "nova_cell1", "SELECT min(id) FROM instance_actions WHERE instance_uuid = ?", near.id)
    finish = "UPDATE instance_actions_events SET finish_time = datetime(?) WHERE action_id = ?"
    sql(site, "nova_cell1", "UPDATE instance_actions SET action = 'swap_volume' WHERE id = ?", action)
    sql(site, "nova_cell1", finish, None, action)
    under_way = pause_at_once(site)
    sql(site, "nova_cell1", finish, "now", action)

    assert "swap_volume" in under_way
    assert pause_at_once(site) == ""


def test_runs_end_only_the_pauses_of_runs(site, servers):
    set_service(site, "gpu1", "disable-log-reason", disabled_reason=OF_A_RUN)
    assert not call(site, "nova_service_pause", host=GPU1)["failed"]
    set_service(site, "gpu2", "disable-log-reason", disabled_reason=OF_A_RUN)
    operators, starts = service(site, "gpu1"), site.host("gpu1").starts()["nova-compute"]

    run = play(site, "provision")

    assert run.rc == 0, run.output
    assert site.host("gpu1").starts()["nova-compute"] == starts + 1
    assert [service(site, host) for host in ("gpu1", "gpu2")] == [operators, ("enabled", None)]

    set_service(site, "gpu2", "disable-log-reason", disabled_reason="A fan is broken")
    stale = {add_stale_provider(site, host) for host in ("gpu1", "gpu2")}

    run = play(site, "repair")

    assert not stale & providers(site).keys(), run.output
    assert [service(site, host) for host in ("gpu1", "gpu2")] == [operators, ("disabled", "A fan is broken")]
    assert call(site, "nova_service_pause", host=GPU1, state="resumed")["changed"]
    assert service(site, "gpu1") == ("enabled", None)
    set_service(site, "gpu2", "enable")


def test_a_host_of_another_cloud_is_not_taken_for_its_namesake(site):
    gpu1, foreign = site.host("gpu1"), str(uuid.uuid4())
    own, stale = gpu1.read("/var/lib/nova/compute_id"), add_stale_provider(site, "gpu1")
    gpu1.write("/var/lib/nova/compute_id", foreign)
    try:
        play(site, "repair", "--limit=gpu1")
        provision = play(site, "provision", "--limit=gpu1", profile="T4-8Q")
    finally:
        gpu1.write("/var/lib/nova/compute_id", own)

    assert stale in providers(site)
    site.cloud.placement.delete_resource_provider(providers(site)[stale])
    assert provision.rc != 0
    assert "gpu_cloud" in provision.output.rpartition("fatal:")[2]
    for host in ({"compute_id": foreign, **GPU1}, {"names": ["gpu1.elsewhere.test", "gpu1"]}):
        assert "knows no compute service" in call(site, "nova_service_pause", host=host)["msg"]
    assert service(site, "gpu1") == ("enabled", None)


def test_one_of_several_regions_is_not_chosen_silently(site):
    identity, endpoints = site.cloud.identity, Endpoints.load(site.folder)
    identity.create_region(id="RegionTwo")
    nova = next(each for each in identity.services() if each.type == "compute")
    url, auth = endpoints.urls["compute"], accounts.ADMIN.auth(endpoints)
    second = identity.create_endpoint(service_id=nova.id, interface="public", url=url, region_id="RegionTwo")
    clouds, regions = yaml.safe_load(site.folder.clouds.read_text()), ["RegionTwo", accounts.REGION]
    clouds["clouds"]["listed"] = {"auth": auth, "regions": regions}
    clouds["clouds"]["chosen"] = {"auth": auth, "regions": regions, "region_name": accounts.REGION}
    site.folder.clouds.write_text(yaml.safe_dump(clouds))
    try:
        unnamed, listed, chosen = (
            call(site, "gpu_cloud_info", cloud=cloud, gather=["hypervisors", "standard_traits"])
            for cloud in ({"auth": auth}, "listed", "chosen")
        )
    finally:
        identity.delete_endpoint(second)

    for result in (unnamed, listed):
        assert all(word in result.get("msg", "") for word in (*regions, "region_name")), result
    assert len(chosen["cloud_facts"]["hypervisors"]) == 2


@pytest.fixture(scope="module")
def lost_cell(site, servers):
    """From here on gpu2 and its servers are in a cell without a database, which Nova asks before the other."""
    deleted = site.boot("plain", host="gpu1", name="restorable")
    soft = "UPDATE instances SET vm_state = 'soft-delete', deleted_at = datetime() WHERE uuid = ?"
    sql(site, "nova_cell1", soft, deleted.id)
    columns = "id, uuid, name, transport_url, database_connection, disabled, created_at"
    cell = (str(uuid.uuid4()), settings.TRANSPORT_URL, settings.database_url("nova_cell2"))
    sql(site, "nova_api", f"INSERT INTO cell_mappings ({columns}) VALUES (-1, ?, 'cell2', ?, ?, 0, datetime())", *cell)
    sql(site, "nova_api", "UPDATE host_mappings SET cell_id = -1 WHERE host = 'gpu2'")
    site.host("gpu2").run("systemctl stop nova-compute")
    for (server_id,) in sql(site, "nova_cell1", "SELECT uuid FROM instances WHERE host = 'gpu2' AND deleted = 0"):
        sql(site, "nova_api", "UPDATE instance_mappings SET cell_id = -1 WHERE instance_uuid = ?", server_id)
    for table in ("instances", "services", "compute_nodes"):
        sql(site, "nova_cell1", f"DELETE FROM {table} WHERE host = 'gpu2'")
    site.host("ctl1").run("systemctl restart nova-api")
    wait_for(lambda: service(site, "gpu2")[0] == "UNKNOWN", "Nova to miss the cell", 120, 1)
    return {row[0] for row in sql(site, "nova_cell1", "SELECT uuid FROM instances WHERE deleted = 0")}


def test_healthy_cells_are_read_whole_while_one_is_down(site, lost_cell):
    facts = call(site, "gpu_cloud_info")["cloud_facts"]

    assert facts["silent_hosts"] == ["gpu2"]
    assert set(facts["unread"]) == {"hypervisors", "servers", "migrations"}
    assert [(each["hostname"], each["service_host"]) for each in facts["hypervisors"]] == [("gpu1.lab.test", "gpu1")]
    assert {each["id"] for each in facts["servers"]} == lost_cell
    assert "SOFT_DELETED" in {each["status"] for each in facts["servers"]}
    assert "HTTP 403" in call(site, "gpu_cloud_info", cloud="lab-research")["msg"]


def test_repair_goes_on_in_healthy_cells_and_takes_nothing_in_the_other(site, lost_cell):
    near, far = (add_stale_provider(site, host) for host in ("gpu1", "gpu2"))

    run = play(site, "repair")

    assert {near, far} & providers(site).keys() == {far}, run.output
    assert service(site, "gpu1") == ("enabled", None)


def test_provision_goes_on_in_healthy_cells_and_leaves_the_other_hosts_as_they_are(site, lost_cell):
    def of_gpu2():
        return mdevs_of(site.host("gpu2")), {name for name in providers(site) if name.startswith("gpu2")}

    before = of_gpu2()
    pools = [{"name": "t4", "profile": "T4-4Q", "state": "absent"}, {"name": "large", "profile": "T4-8Q"}]

    run = site.playbook("gpufleet.compute.provision", variables={"gpu_pools": pools})

    assert run.rc == 0, run.output
    assert list(mdevs_of(site.host("gpu1")).values()) == [(CARD, "nvidia-233")] * 2
    assert of_gpu2() == before
    assert service(site, "gpu1") == ("enabled", None)
