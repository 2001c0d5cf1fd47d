"""gpufleet.compute.verify against real Nova, with guests that are imitated from their domains."""

import contextlib
import json

import pytest

from gpulab import Site
from gpulab.cloud.servers import wait_until_settled
from gpulab.guest.handle import Guest
from gpulab.services.stubs import IMAGE_ID
from gpulab.waiting import wait_for

TITANS = ["0000:04:00.0", "0000:05:00.0", "0000:08:00.0", "0000:09:00.0"]
T4, VF = "0000:3b:00.0", "0000:41:00.4"
MARK = "gpufleet-canary"
GPU_SETTINGS = f"""
[DEFAULT]
reclaim_instance_interval = 86400
[filter_scheduler]
enabled_filters = ComputeFilter,PciPassthroughFilter
[pci]
alias = {{"name": "titan", "vendor_id": "10de", "product_id": "17c2", "device_type": "type-PCI"}}
device_spec = {json.dumps([{"address": address} for address in TITANS[:3]])}
[devices]
enabled_mdev_types = nvidia-232,nvidia-471
[mdev_nvidia-232]
device_addresses = {T4}
mdev_class = CUSTOM_T4
[mdev_nvidia-471]
device_addresses = {VF}
mdev_class = CUSTOM_A100
"""
FLAVORS = {
    "plain": {"hw:cpu_sockets": "1"},
    "titan": {"pci_passthrough:alias": "titan:1"},
    "titan2": {"pci_passthrough:alias": "titan:2"},
    "t4": {"resources:CUSTOM_T4": "1"},
    "a100": {"resources:CUSTOM_A100": "1"},
}
CANARIES = {"gpu_verify_canaries": True, "gpu_verify_canary_image": IMAGE_ID}


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory):
    """A site of its own, because settings that Nova has acted on cannot be taken back."""
    cards = [
        {"model": "titan-x", "address": TITANS, "driver": ["vfio-pci", "vfio-pci"]},
        {"model": "t4", "address": T4, "mdevs": ["T4-4Q"] * 4},
        {"model": "a100", "address": "0000:41:00.0", "vfs": True},
    ]
    hosts = {"gpu1": {"controller": True, "cards": cards, "nova_conf": GPU_SETTINGS}}
    with Site.up({"hosts": hosts}, tmp_path_factory.mktemp("cloud")) as site:
        for name, specs in FLAVORS.items():
            flavor = site.cloud.compute.create_flavor(id=name, name=name, vcpus=2, ram=4096, disk=10)
            site.cloud.compute.create_flavor_extra_specs(flavor, specs)
        yield site


@pytest.fixture
def site(shared_site):
    yield shared_site
    for server in shared_site.servers():
        purge(shared_site, server)
    guest(shared_site).configure()


def purge(site, server):
    """On this cloud a server that is merely deleted can be restored, and keeps its GPUs."""
    site.cloud.compute.delete_server(server.id, force=True)
    allocations = f"/allocations/{server.id}"
    wait_for(lambda: not site.cloud.placement.get(allocations).json()["allocations"], f"{server.name} to go", 180, 0.3)


def guest(site, server=None):
    return Guest(site.host("gpu1"), server.domain) if server else Guest(site.host("gpu1"))


def t4_mdevs(site):
    return set(site.host("gpu1").run(f"ls /sys/bus/pci/devices/{T4}/mdev_supported_types/*-232/devices").stdout.split())


def verify(site, *arguments, **variables):
    report = site.folder.report / "verify.json"
    report.unlink(missing_ok=True)
    run = site.playbook("gpufleet.compute.verify", *arguments, variables=variables)
    assert report.exists(), run.output
    return run, json.loads(report.read_text())


def verdicts(report, by="name"):
    return {
        each[by]: (each["depth"], each["verdict"], *(finding["id"] for finding in each["findings"]))
        for each in report["guests"]
    }


def boot_with_marks(site, name, flavor, cloud="lab"):
    request = {"name": name, "flavorRef": flavor, "imageRef": IMAGE_ID, "networks": "none"}
    request |= {"tags": [MARK], "metadata": {MARK: "yes"}}
    reply = site.connect(cloud).compute.post("/servers", json={"server": request}, microversion="2.74")
    return wait_until_settled(site.cloud, reply.json()["server"]["id"])


def test_one_gpu_too_many_one_too_few_and_the_wrong_profile_are_caught(site):
    flavors = {"greedy": "titan", "starved": "titan2", "swapped": "a100", "fine": "t4"}
    greedy, starved, swapped, fine = (site.boot(flavor, name=name) for name, flavor in flavors.items())
    guest(site, greedy).replace_devices([site.gpus(greedy)[0].address, TITANS[3]])
    guest(site, starved).replace_devices([site.gpus(starved)[0].address])
    guest(site, swapped).replace_devices([min(t4_mdevs(site) - {site.gpus(fine)[0].uuid})])
    site.host("gpu1").forget_writes()

    run, report = verify(site)

    assert verdicts(report) == {
        "greedy": ("domain", "wrong", "guest-count-mismatch"),
        "starved": ("domain", "wrong", "guest-count-mismatch"),
        "swapped": ("domain", "wrong", "guest-profile-mismatch"),
        "fine": ("domain", "ok"),
    }
    assert (run.rc, report["format"], report["passed"]) == (2, 1, False)
    assert f"holds GRID T4-4Q at {T4}" in run.output
    assert (run.changed, site.host("gpu1").writes()) == ({"gpu1": 0}, [])

    ask = {"gpufleet.compute.gpu_domain_info": {"libvirt_uri": "{{ gpu_libvirt_uri }}", "domains": [swapped.id]}}
    check = {"ansible.builtin.assert": {"that": "held.domains | map(attribute='gpus.0.name') == ['GRID T4-4Q']"}}
    run = site.playbook([{"hosts": "gpu1", "gather_facts": False, "tasks": [ask | {"register": "held"}, check]}])
    assert run.rc == 0, run.output


def test_the_audit_takes_no_restorable_server_for_a_leak(site):
    server = site.boot("t4", name="binned")
    site.cloud.compute.delete_server(server.id)
    assert wait_until_settled(site.cloud, server.id).status == "SOFT_DELETED"
    try:
        run = site.playbook("gpufleet.compute.audit")
    finally:
        purge(site, server)

    report = json.loads((site.folder.report / "audit.json").read_text())
    assert run.rc == 0, run.output
    assert "allocation-orphaned" not in json.dumps(report)  # neither found nor skipped
    assert {row["resource"]: row["used"] for row in report["capacity"]}["CUSTOM_T4"] == 1


def test_only_named_guests_are_entered(site, tmp_path):
    flavors = {"by-ssh": "a100", "blind": "titan", "no-licence": "t4", "blocked": "t4", "private": "t4"}
    servers = {name: site.boot(flavor, name=name) for name, flavor in flavors.items()}
    guest(site, servers["blind"]).configure(agent="running", lost_devices=1)
    guest(site, servers["no-licence"]).configure(agent="running", licence="Unlicensed (Unrestricted)")
    guest(site, servers["blocked"]).configure(agent="blocked")
    guest(site, servers["private"]).configure(agent="running", lost_devices=1)
    reachable = guest(site, servers["by-ssh"]).inventory_variables()
    hosts = {"by-ssh": reachable, "down": {"ansible_ssh_executable": str(tmp_path / "ssh")}}
    hosts["down"]["gpu_verify_server"] = site.boot("titan", name="no-route").id
    (tmp_path / "ssh").write_text("#!/bin/sh\necho No route to host >&2; exit 255\n")
    (tmp_path / "ssh").chmod(0o755)
    (tmp_path / "guests.json").write_text(json.dumps({"gpu_guests": {"hosts": hosts}}))

    named = ["blind", servers["no-licence"].id, "blocked"]
    run, report = verify(site, "-i", str(tmp_path / "guests.json"), gpu_verify_agent_servers=named)

    assert verdicts(report) == {
        "by-ssh": ("guest", "ok"),
        "blind": ("guest", "wrong", "guest-cannot-see-gpu"),
        "no-licence": ("guest", "unusable", "guest-unlicensed"),
        "blocked": ("domain", "not-entered"),
        "no-route": ("domain", "not-entered"),
        "private": ("domain", "ok"),
    }
    assert run.rc == 2
    for text in ("1 x GRID A100-10C (10240 MiB)", "blocks guest-exec", "No route to host"):
        assert text in run.output


def test_canaries_pass_and_only_a_leftover_is_removed(site):
    leftover = boot_with_marks(site, f"{MARK}-left", "titan2")
    kept = [boot_with_marks(site, f"{MARK}-tenant", "a100", "lab-research"), site.boot("plain", name=f"{MARK}-name")]

    run, report = verify(site, "--check", **CANARIES)
    assert run.rc == 0, run.output
    assert {server.id for server in site.servers()} == {server.id for server in (leftover, *kept)}

    run, report = verify(site, **CANARIES)
    assert run.rc == 0, run.output
    report["guests"] = [each for each in report["guests"] if each["id"] != kept[0].id]
    assert verdicts(report, by="flavor") == {
        "titan": ("canary", "ok"),
        "titan2": ("canary", "ok"),
        "t4": ("canary", "ok"),
        "a100": ("none", "skipped"),
    }
    assert {server.id for server in site.servers()} == {server.id for server in kept}


def test_canaries_that_fail_are_reported_and_deleted(site):
    guest(site).configure(lost_devices=1)
    with contextlib.ExitStack() as held:
        for uuid in t4_mdevs(site):
            site.host("gpu1").hold(uuid)
            held.callback(site.host("gpu1").release, uuid)
        run, report = verify(site, **CANARIES, gpu_verify_canary_flavors=["titan", "t4"])

    assert verdicts(report, by="flavor") == {
        "titan": ("canary", "wrong", "guest-cannot-see-gpu"),
        "t4": ("none", "not-booted"),
    }
    assert (run.rc, site.servers()) == (2, [])
