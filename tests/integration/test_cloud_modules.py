"""The cloud modules against real Keystone, Nova and Placement, with two rows to a page."""

import contextlib
import json
import sqlite3
import subprocess
from functools import partial

import pytest
import yaml

from ansible_collections.gpufleet.compute.plugins.module_utils._cloud import api
from ansible_collections.gpufleet.compute.plugins.module_utils._cloud.connection import connect
from ansible_collections.gpufleet.compute.plugins.module_utils._cloud.facts import gather_facts
from ansible_collections.gpufleet.compute.plugins.module_utils._cloud.flavors import ensure_flavors
from ansible_collections.gpufleet.compute.plugins.module_utils._cloud.provider_changes import ensure_providers
from ansible_collections.gpufleet.compute.plugins.module_utils._cloud.provider_spec import ProviderSpec
from ansible_collections.gpufleet.compute.plugins.module_utils._cloud.services import wait_for_services
from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from gpulab import Site, playbook
from gpulab.cloud import accounts, databases
from gpulab.cloud.endpoints import Endpoints
from gpulab.cloud.servers import wait_until_settled
from gpulab.services.stubs import IMAGE_ID
from gpulab.waiting import wait_for

ROOT = "gpu1.lab.test"
MDEV, PCI, SPARE_PCI = f"{ROOT}_pci_0000_3b_00_0", f"{ROOT}_0000:04:00.0", f"{ROOT}_0000:05:00.0"
SMALL = {"vcpus": 1, "ram": 512, "disk": 1}
SPARE_SPEC = 'device_spec = {"address": "0000:05:00.0"}\n'
ALIAS = 'alias = {"name": "titan", "resource_class": "PGPU"}\n'

CONTROLLER_CONF = f"""
[DEFAULT]
allow_resize_to_same_host = true
[api]
max_limit = 2
[filter_scheduler]
pci_in_placement = true
[pci]
{ALIAS}"""
COMPUTE_CONF = f"""
[devices]
enabled_mdev_types = nvidia-233
[mdev_nvidia-233]
device_addresses = 0000:3b:00.0
[filter_scheduler]
pci_in_placement = true
[pci]
report_in_placement = true
device_spec = {{"address": "0000:04:00.0", "resource_class": "PGPU"}}
{SPARE_SPEC}{ALIAS}"""
CARDS = [
    {"model": "titan-x", "address": ["0000:04:00.0", "0000:05:00.0"], "driver": ["vfio-pci", "vfio-pci"]},
    {"model": "t4", "address": "0000:3b:00.0"},
]
HOSTS = {
    "ctl1": {"controller": True, "nova_conf": CONTROLLER_CONF},
    "gpu1": {"cards": CARDS, "nova_conf": COMPUTE_CONF},
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site.up({"hosts": HOSTS}, tmp_path_factory.mktemp("cloud-modules")) as site:
        yield site


@pytest.fixture(scope="module")
def cloud(site):
    return log_in(site, accounts.ADMIN)


@pytest.fixture
def gpu_flavors(site, cloud):
    specs = {"vgpu": {"resources:VGPU": 1}, "titan": {"pci_passthrough:alias": "titan:1"}}
    ensure_flavors(cloud, [{"name": name, **SMALL, "extra_specs": extra} for name, extra in specs.items()])
    yield list(specs)
    while servers := site.servers():
        site.delete(*servers)


def log_in(site, account):
    return connect({"auth": account.auth(Endpoints.load(site.folder))}, timeout=60)


def facts(cloud, part):
    return getattr(gather_facts(lambda: cloud, [part]), part)


def flavor(cloud, name):
    return next((flavor for flavor in facts(cloud, "flavors") if flavor.name == name), None)


def boot(site, flavor_name, name="guest", account="lab"):
    """Site.boot looks for the flavor on the first page only."""
    nova = site.connect(account).compute
    created = nova.create_server(
        name=name, flavor_id=nova.find_flavor(flavor_name).id, image_id=IMAGE_ID, networks="none"
    )
    return wait_until_settled(site.cloud, created.id)


def set_state(cloud, state, *names):
    return ensure_providers(cloud, [ProviderSpec(name, state) for name in names])


def test_flavors_are_predicted_created_and_then_left_alone(site, cloud):
    wanted = [
        {"name": f"g{n}", **SMALL, "extra_specs": {"resources:VGPU": 1, "hw_rng:allowed": True}} for n in range(3)
    ]
    wanted.append({"name": "private", **SMALL, "projects": ["research"]})

    predicted = ensure_flavors(cloud, wanted, check_mode=True)
    assert flavor(cloud, "g0") is None
    assert ensure_flavors(cloud, wanted) == predicted
    assert not ensure_flavors(cloud, wanted)["changed"]

    assert predicted["created"] == ["g0", "g1", "g2", "private"]
    assert flavor(cloud, "g2").extra_specs == {"resources:VGPU": "1", "hw_rng:allowed": "true"}
    assert not flavor(cloud, "private").is_public
    assert flavor(log_in(site, accounts.RESEARCHER), "private")

    ensure_flavors(cloud, [{"name": "g0", "extra_specs": {"a b": "c"}, "remove_extra_specs": ["hw_rng:allowed"]}])
    assert flavor(cloud, "g0").extra_specs == {"resources:VGPU": "1", "a b": "c"}
    assert ensure_flavors(cloud, [{"name": "g0", "state": "absent"}])["deleted"] == ["g0"]
    assert flavor(cloud, "g0") is None


def test_a_flavor_is_resized_only_on_request_and_keeps_all_else(site, cloud):
    old = site.cloud.compute.create_flavor(name="old", **SMALL, swap=16, description="theirs", is_public=False)
    site.cloud.compute.create_flavor_extra_specs(old, {"theirs": "1"})
    site.cloud.compute.flavor_add_tenant_access(old, site.cloud.current_project_id)
    bigger = {"name": "old", "ram": 1024, "projects": ["research"]}

    with pytest.raises(GpuError, match=r"ram 512 instead of 1024.*set recreate"):
        ensure_flavors(cloud, [bigger])
    with pytest.raises(GpuError, match="visibility private instead of public"):
        ensure_flavors(cloud, [{"name": "old", "projects": []}])
    assert not ensure_flavors(cloud, [{"name": "old"}])["changed"]
    with pytest.raises(GpuError, match="The old flavor was put back"):
        ensure_flavors(cloud, [{**bigger, "extra_specs": {"hw:cpu_policy": "wrong"}}], recreate=True)
    assert flavor(cloud, "old").ram == 512
    assert ensure_flavors(cloud, [bigger], recreate=True)["recreated"] == ["old"]

    new = site.cloud.compute.get_flavor(old.id)
    assert (new.ram, new.swap, new.description, new.extra_specs) == (1024, 16, "theirs", {"theirs": "1"})
    assert len(site.cloud.compute.get_flavor_access(new)) == 2


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"name": "fine"}, "more than once"),
        ({"ram": 0}, "needs ram"),
        ({"vcpus": None}, "needs vcpus"),
        ({"projects": ["nobody"]}, "no project with the name or id nobody"),
        ({"extra_specs": {"a/b": 1}}, "is no extra spec"),
        ({"extra_specs": {"a": None}}, "must be a number"),
    ],
)
def test_a_bad_flavor_is_refused_before_any_is_made(cloud, bad, message):
    with pytest.raises(GpuError, match=message):
        ensure_flavors(cloud, [{"name": "fine", **SMALL}, {"name": "bad", **SMALL, **bad}])
    assert flavor(cloud, "fine") is None


def test_a_flavor_whose_specs_nova_rejects_does_not_stay(cloud):
    with pytest.raises(GpuError, match="HTTP 400: Validation failed"):
        ensure_flavors(cloud, [{"name": "rejected", **SMALL, "extra_specs": {"group_policy": "wrong"}}])
    assert flavor(cloud, "rejected") is None


def test_the_wait_finds_a_host_that_no_cell_maps(site, cloud):
    (node,) = facts(cloud, "hypervisors")
    cell = "$(nova-manage cell_v2 list_hosts | awk '/gpu1/ {print $4}')"
    site.host("ctl1").run(f"nova-manage cell_v2 delete_host --cell_uuid {cell} --host {node.service_host}")
    try:
        assert facts(cloud, "hypervisors") == ()
        hosts = [{"compute_id": node.uuid}, {"names": ["gpu1"]}]
        assert [found["host"] for found in wait_for_services(cloud, hosts, fresh=False, timeout=30)] == [
            node.service_host
        ] * 2
    finally:
        databases.map_hosts(site.folder)
    with pytest.raises(GpuError, match="knows no compute service for gpu9"):
        wait_for_services(cloud, [{"names": ["gpu9"]}], fresh=False, timeout=0)


def test_both_fences_outlast_a_restart_that_withdraws_a_fenced_card(site, cloud, gpu_flavors):
    gpu1, wait = site.host("gpu1"), partial(wait_for_services, cloud, [{"names": [ROOT]}])
    assert set_state(cloud, "fenced", MDEV, PCI, SPARE_PCI)["fenced"] == [MDEV, PCI, SPARE_PCI]

    gpu1.run("systemctl stop nova-compute")
    assert wait(fresh=False, timeout=0)
    with pytest.raises(GpuError, match="has sent no heartbeat since"):
        wait(fresh=True, timeout=1)
    gpu1.write("/etc/nova/nova.conf", gpu1.read("/etc/nova/nova.conf").replace(SPARE_SPEC, ""))
    gpu1.run("systemctl start nova-compute")
    wait(fresh=True, timeout=120)
    gpu1.update_resources()

    assert {p.name: p.fenced for p in facts(cloud, "providers")} == {ROOT: False, MDEV: True, PCI: True}
    assert all("No valid host" in boot(site, name).fault for name in gpu_flavors)
    assert set_state(cloud, "reported", MDEV, PCI)["unfenced"] == [MDEV, PCI]
    assert [len(site.gpus(boot(site, name))) for name in gpu_flavors] == [1, 1]


def test_guests_of_every_project_and_page_are_read_and_named_in_refusals(site, cloud, gpu_flavors):
    ensure_flavors(cloud, [{"name": "plain", **SMALL}])
    moving = boot(site, "titan", name="moving", account="lab-research")
    site.stop(boot(site, "vgpu", name="{{ stopped }}"))
    boot(site, "plain", name="plain")
    ensure_flavors(cloud, [{"name": "titan", "extra_specs": {"added": "later"}}])

    servers = {server.name: server for server in facts(cloud, "servers")}
    assert set(servers) == {"moving", "{{ stopped }}", "plain"}
    assert servers["moving"].flavor.extra_specs == {"pci_passthrough:alias": "titan:1"}
    with pytest.raises(GpuError, match=r"server \{\{ stopped \}\} .* server moving"):
        set_state(cloud, "fenced", MDEV, PCI)

    site.host("gpu1").run(["mkdir", "-p", f"/var/lib/nova/instances/{moving.id}"])  # a resize renames it
    site.cloud.compute.resize_server(moving.id, flavor(cloud, "plain").id)
    wait_for(lambda: site.cloud.compute.get_server(moving.id).status == "VERIFY_RESIZE", "the resize", 30, 0.3)
    assert [migration.server_id for migration in facts(cloud, "migrations")] == [moving.id]
    with pytest.raises(GpuError, match="in use by a migration of server moving"):
        set_state(cloud, "absent", PCI)


def test_a_cell_that_does_not_answer_is_not_taken_for_an_empty_one(site, cloud):
    with contextlib.closing(sqlite3.connect(site.folder.cloud / "nova_cell1.db", timeout=60)) as cell:
        cell.executescript("ALTER TABLE instances RENAME TO a; ALTER TABLE services RENAME TO b")
        try:
            seen = gather_facts(lambda: cloud, ["servers"], strict=False)
        finally:
            cell.executescript("ALTER TABLE a RENAME TO instances; ALTER TABLE b RENAME TO services")

    assert "the servers on gpu1 are unknown" in seen.unread["servers"]


def test_the_wait_outlasts_a_restart_of_the_api(site, monkeypatch):
    monkeypatch.setattr(api, "_RETRY_PAUSES", ())
    cloud, hosts = log_in(site, accounts.ADMIN), [{"names": ["gpu1"]}]

    site.host("ctl1").run("systemctl stop nova-api")
    try:
        with pytest.raises(GpuError, match="was not up within 0 s: Could not reach Nova"):
            wait_for_services(cloud, hosts, fresh=False, timeout=0)
    finally:
        site.host("ctl1").run("systemctl start nova-api")
    assert wait_for_services(cloud, hosts, fresh=False, timeout=120)[0]["host"] == "gpu1"


def test_what_a_member_may_not_read_is_recorded(site):
    seen = gather_facts(lambda: log_in(site, accounts.RESEARCHER), strict=False)

    assert set(seen.unread) == {"providers", "hypervisors", "servers", "migrations", "standard_traits"}
    assert all("HTTP 403" in reason for reason in seen.unread.values())


def test_a_revoked_token_is_replaced(site):
    cloud = log_in(site, accounts.ADMIN)
    token = cloud.keystone.session.get_token()
    site.cloud.identity.delete("/auth/tokens", headers={"X-Subject-Token": token}).raise_for_status()

    assert cloud.keystone.get("/projects")["projects"]
    assert cloud.keystone.session.get_token() != token


@pytest.mark.parametrize("python", ["python", "python3"], ids=["in the controller", "as modules"])
def test_no_module_prints_a_password_or_masks_its_result(site, tmp_path, python):
    auth = accounts.ADMIN.auth(Endpoints.load(site.folder))
    (tmp_path / "key").write_text("key")
    encrypt = ["ansible-vault", "encrypt_string", f"--vault-password-file={tmp_path}/key", auth["password"]]
    vaulted = subprocess.run(encrypt, check=True, capture_output=True, text=True, stdin=subprocess.DEVNULL).stdout
    variables = {
        "right": {"auth": {**auth, "password": "{{ password }}"}},
        "wrong": {"auth": {**auth, "password": "wrong-secret"}},
    }
    secrets = tmp_path / "secrets.yml"
    secrets.write_text(f"{yaml.safe_dump(variables)}password: {vaulted}")
    flavor = f"admin-only-{python}"
    tasks = [
        {"gpufleet.compute.gpu_cloud_info": {"cloud": "lab", "gather": ["hypervisors"]}},
        {"gpufleet.compute.placement_provider_info": {"trees": [ROOT]}},
        {"gpufleet.compute.placement_provider": {"traits": [f"CUSTOM_{python.upper()}"]}},
        {"gpufleet.compute.gpu_flavor": {"flavors": [{"name": flavor, **SMALL, "projects": ["admin"]}]}},
        {"gpufleet.compute.nova_service_wait": {"hosts": [{"names": ["gpu1"]}]}},
        {"gpufleet.compute.gpu_cloud_info": {"cloud": "{{ wrong }}"}, "ignore_errors": True},
        {"gpufleet.compute.gpu_cloud_info": {"gather": ["misspelt"]}, "ignore_errors": True},
    ]
    play = {
        "hosts": "localhost",
        "gather_facts": False,
        "vars_files": [str(secrets)],
        "vars": {"ansible_python_interpreter": "{{ ansible_playbook_python }}" + python.removeprefix("python")},
        "module_defaults": {"group/gpufleet.compute.cloud": {"cloud": "{{ right }}"}},
        "tasks": tasks,
    }

    run = site.playbook([play], "-vvv", "--diff", f"--vault-password-file={tmp_path}/key")

    assert (run.rc, run.changed) == (0, {"localhost": 2}), run.output
    assert "Keystone refused the login with HTTP 401" in run.output
    assert f'"hostname": "{ROOT}"' in run.output
    assert f'"created": [\n        "{flavor}"' in run.output
    assert ("AnsiballZ" in run.output or "Pipelining is enabled" in run.output) == (python == "python3")
    assert "-secret" not in run.output


def test_a_clouds_yaml_beside_the_playbook_is_found(site, tmp_path):
    (tmp_path / "clouds.yaml").write_text(site.folder.clouds.read_text().replace(" lab:", " beside:"))
    task = {"gpufleet.compute.placement_provider_info": {"cloud": "beside"}}
    (tmp_path / "play.yml").write_text(json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": [task]}]))

    run = playbook.run([tmp_path / "play.yml", "-v"], {}, echo=False)

    assert run.rc == 0, run.output
    assert ROOT in run.output
