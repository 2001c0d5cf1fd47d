"""The guides for one cloud, in the order in which an operator needs them: from the first run to a retired host."""

import uuid

import pytest
import yaml
from integration import driver_packages
from integration.deployments import wait_for_api
from manual.pages import CHECKOUT

from gpulab.cloud import accounts
from gpulab.cloud.endpoints import Endpoints
from gpulab.errors import LabError
from gpulab.guest.handle import Guest

A100, SECOND_A100, SPARE = "0000:41:00.0", "0000:c1:00.0", "0000:3b:00.0"
CARDS = [
    {"model": "titan-x", "address": ["0000:04:00.0", "0000:05:00.0"]},
    {"model": "a100", "address": [A100, SECOND_A100]},
    {"model": "t4", "address": SPARE},
]
SITE = {
    "libvirt_version": "10.0.0",
    "qemu_version": "8.2.2",
    "hosts": {"gpu1": {"cards": CARDS}, "gpu2": {"cards": CARDS}, "ctl1": {"controller": True}},
}
COMPUTES = ("gpu1", "gpu2")
HEALTH = "/var/lib/prometheus/node-exporter/gpufleet-health.prom"
NOVA_CONF = "/etc/nova/nova.conf"
NEW_DRIVER = "550.90.05"

pytestmark = pytest.mark.usefixtures("site")


def server(site, name):
    (found,) = (each for each in site.servers() if each.name == name)
    return found


def guests(site):
    return {each.name: (each.status, [gpu.name for gpu in site.gpus(each)]) for each in site.servers()}


def disabled_hosts(site):
    return [each.host for each in site.cloud.compute.services(binary="nova-compute") if each.status == "disabled"]


def flavors(site):
    return {each.name for each in site.cloud.compute.flavors()}


def pools(reader, state, report="gpu-report/audit.json"):
    declared = [each for each in reader.report(report)["pools"] if each["name"] != "(not offered)"]
    return {each["name"]: each[state] for each in declared if each[state]}


def depths_that_passed(reader):
    return [each["depth"] for each in reader.report("gpu-report/verify.json")["guests"] if each["verdict"] == "ok"]


def test_the_cloud_is_described(reader):
    assert reader.follow("docs/guides/install.md#describe-your-cloud").count('"ping": "pong"') == 3


def test_the_readme_previews_and_changes_nothing(reader, site):
    reader.follow("README.md#on-your-cloud")

    assert site.host("gpu1").writes() == []


def test_one_host_is_provisioned_and_then_all(reader, site):
    reader.follow("docs/guides/provisioning.md#steps", until="gpu_serial")
    assert site.host("gpu2").writes() == []

    reader.follow("docs/guides/provisioning.md#steps")

    assert pools(reader, "free") == {"a100-10c": 16, "titanx": 4}
    assert "report_in_placement" in (reader.folder / "gpu-report/nova/gpu2.conf").read_text()


def test_a_card_moves_to_another_pool_and_back(reader, site):
    reader.follow("docs/guides/changing.md#move-a-card-to-another-profile")
    assert pools(reader, "free") == {"a100-20c": 4, "a100-10c": 8, "titanx": 4}

    reader.follow("docs/guides/changing.md#remove-a-pool")

    assert pools(reader, "free") == {"a100-10c": 16, "titanx": 4}
    assert flavors(site) == {"g1.a100-10c", "g2.titanx"}


def test_a_failed_boot_is_explained(reader, site):
    def causes():
        return [each["cause"] for each in reader.report("gpu-report/explain.json")["answers"]]

    servers = [*site.boot_many("g2.titanx", 2), site.boot("g2.titanx", name="render")]

    reader.follow("docs/guides/explain.md#explain-a-server")
    assert causes() == ["pool-full"]
    reader.follow("docs/guides/explain.md#ask-whether-a-flavor-can-boot")
    assert causes() == ["fits-now"]

    site.delete(*servers)


def test_a_guest_is_verified_at_each_depth(reader, site):
    guest = Guest(site.host("gpu1"), site.boot("g1.a100-10c", name="train", host="gpu1").domain)
    guest.configure(agent="running")
    reader.save("host_vars/train/lab.yml", yaml.safe_dump(guest.inventory_variables()))
    reader.own_names["train.example.org"] = "localhost"

    reader.follow("docs/guides/verify.md#check-every-domain")
    assert depths_that_passed(reader) == ["domain"]
    reader.follow("docs/guides/verify.md#look-inside-a-guest-over-ssh")
    assert depths_that_passed(reader) == ["guest"]
    reader.follow("docs/guides/verify.md#look-inside-a-guest-through-its-agent")
    assert depths_that_passed(reader) == ["guest"]
    reader.follow("docs/guides/verify.md#boot-canaries")
    assert depths_that_passed(reader).count("canary") == 4
    assert list(guests(site)) == ["train"]


def test_a_finding_is_reported_and_accepted(reader, site):
    site.host("gpu2").wear_card(A100, link_width=8)

    reader.follow("docs/guides/audit.md#steps")
    assert reader.findings() == {"card-link-narrow"}
    reader.follow("docs/guides/audit.md#accept-a-finding")
    assert (reader.findings(), len(reader.report()["ignored"])) == (set(), 1)

    whole = reader.report()["pools"]
    (reader.folder / "gpu-report/audit.json").unlink()
    reader.follow("docs/guides/audit.md#audit-a-large-fleet-in-parts")
    assert reader.report()["pools"] == whole
    site.host("gpu2").wear_card(A100, link_width=16)


def test_a_lost_mdev_is_repaired(reader, site):
    (mdev,) = site.gpus(site.stop(server(site, "train")))
    site.host("gpu1").write(f"/sys/bus/mdev/devices/{mdev.uuid}/remove", "1")

    reader.follow("docs/guides/repair.md#steps")

    assert site.wait(server(site, "train")).status == "ACTIVE"
    assert site.gpus(server(site, "train")) == [mdev]


def test_an_orphaned_allocation_is_released(reader, site):
    placement, path = site.cloud.placement, f"/allocations/{uuid.uuid4()}"
    provider = next(placement.resource_providers(name="gpu2.lab.test_0000:04:00.0"))
    owner = {"project_id": site.cloud.current_project_id, "user_id": site.cloud.current_user_id}
    body = {"allocations": {provider.id: {"resources": {"CUSTOM_GPU_TITANX": 1}}}, "consumer_generation": None}
    placement.put(path, json=body | owner, microversion="1.28", raise_exc=True)

    reader.follow("docs/guides/repair.md#release-orphaned-allocations")

    assert placement.get(path).json()["allocations"] == {}


def test_a_card_is_taken_out_and_brought_back(reader):
    reader.follow("docs/guides/quarantine.md#take-a-card-out")
    assert pools(reader, "withheld") == {"a100-10c": 4}

    reader.follow("docs/guides/quarantine.md#bring-a-card-back")
    assert (pools(reader, "withheld"), reader.findings()) == ({}, set())


def test_a_host_is_captured(reader):
    reader.follow("docs/guides/capture.md#steps")

    assert A100 in (reader.folder / "gpu-report/capture-1.json").read_text()


def test_the_monitor_is_installed_forgets_a_card_and_is_removed(reader, site):
    gpu1 = site.host("gpu1")
    reader.follow("docs/guides/health.md#steps")
    assert SPARE in gpu1.read(HEALTH)

    gpu1.remove_card(SPARE)
    reader.follow("docs/guides/health.md#forget-a-card-that-you-took-out")
    assert SPARE not in gpu1.read(HEALTH)

    reader.follow("docs/guides/health.md#remove-the-monitor")
    assert gpu1.run(["test", "-e", HEALTH], check=False).returncode


def test_the_audit_writes_its_metrics_for_node_exporter(reader, tmp_path):
    installed = reader.home / ".ansible/collections/ansible_collections/gpufleet/compute"
    installed.parent.mkdir(parents=True)
    installed.symlink_to(CHECKOUT)
    reader.own_names["/var/lib/prometheus/node-exporter"] = str(tmp_path)

    reader.follow("docs/guides/metrics.md#steps")

    assert [each.name for each in tmp_path.iterdir()] == ["gpufleet.prom"]
    assert (reader.folder / "alerts.yml").exists()
    installed.unlink()


def test_the_playbooks_for_awx_run(reader):
    """tests/integration/test_awx.py runs them under ansible-runner, with the inventories of real slices."""
    reader.follow("docs/guides/awx.md#set-up-a-job")
    assert "Set up the compute hosts" in reader.type("ansible-playbook -i inventory.yml provision.yml --list-tasks")

    reader.follow("docs/guides/awx.md#audit-in-slices")
    job = "-e reports=reports -e awx_workflow_job_id=7 -e awx_job_id=8"
    reader.type(f"ansible-playbook -i inventory.yml audit-slice.yml {job}")
    reader.type(f"ansible-playbook audit-merge.yml -e slices={reader.folder}/reports/7")
    assert pools(reader, "free", "reports/7/audit.json") == {"a100-10c": 15, "titanx": 4}


def test_the_hosts_are_isolated_and_opened_again(reader, site):
    site.cloud.compute.create_flavor(name="plain", vcpus=1, ram=512, disk=1)

    reader.follow("docs/guides/isolation.md#steps")
    refused = site.boot("plain")
    site.delete(refused)
    assert "No valid host" in str(refused.fault)

    reader.follow("docs/guides/isolation.md#end-the-isolation")
    assert list(site.cloud.compute.aggregates()) == []


def test_a_host_is_drained_and_resumed(reader, site):
    site.boot("g2.titanx", name="render", host="gpu1")
    before = guests(site)

    reader.follow("docs/guides/drain.md#empty-the-host")
    assert (disabled_hosts(site), site.host("gpu1").domains(), guests(site)) == (["gpu1"], [], before)

    reader.follow("docs/guides/drain.md#return-the-host-to-service")
    assert disabled_hosts(site) == []


def test_a_playbook_of_your_own_drains(reader, site):
    gpu1 = site.host("gpu1")
    gpu1.write("/opt/firmware/update", "#!/bin/sh\ntouch /run/updated\n")
    gpu1.run("chmod +x /opt/firmware/update")

    reader.follow("docs/guides/drain.md#drain-from-your-own-playbook")

    assert (gpu1.read("/run/updated"), disabled_hosts(site)) == ("", [])


def test_the_hosts_are_patched_under_their_guests(reader, site):
    before = guests(site)
    for name in COMPUTES:
        site.host(name).run(driver_packages.WITHOUT_MIRRORS)

    reader.follow("docs/guides/maintenance.md#steps")

    assert [site.host(name).reboots() for name in COMPUTES] == [1, 1]
    assert (guests(site), disabled_hosts(site)) == (before, [])


def test_the_driver_is_upgraded_under_its_guests(reader, site):
    site.delete(server(site, "render"))
    before = guests(site)
    driver_packages.run(reader.folder, NEW_DRIVER)

    reader.follow("docs/guides/upgrade-driver.md#steps")

    assert [site.host(name).read("/sys/module/nvidia/version").strip() for name in COMPUTES] == [NEW_DRIVER] * 2
    assert (guests(site), disabled_hosts(site)) == (before, [])


def test_the_commands_around_an_upgrade_of_nova(reader, site):
    reader.follow("docs/guides/upgrade-nova.md#steps", until="compute.resume")
    assert disabled_hosts(site) == ["gpu1"]

    reader.follow("docs/guides/upgrade-nova.md#steps")
    assert (disabled_hosts(site), reader.findings()) == ([], set())


def test_one_faulty_card_is_quarantined_and_the_second_stays(reader, site):
    for address in (A100, SECOND_A100):
        site.host("gpu2").log_xid(address, 79)

    reader.follow("docs/guides/health.md#quarantine-cards-that-show-a-fault")

    assert [each["id"] for each in reader.report()["findings"]].count("card-quarantined") == 1


def test_a_host_is_retired(reader, site):
    reader.follow("docs/guides/decommission.md#steps")

    assert [each.host for each in site.cloud.compute.services(binary="nova-compute")] == ["gpu1"]
    assert site.host("gpu2").run("find /etc /var/lib /usr/local -name '*gpufleet*'").stdout == ""
    assert guests(site) == {"train": ("ACTIVE", ["GRID A100-10C"])}
    inventory = reader.folder / "inventory.yml"
    inventory.write_text(inventory.read_text().replace("    gpu2:\n", ""))


def test_a_project_gets_its_quota_and_no_more(reader, site):
    ctl1, keystone = site.host("ctl1"), site.cloud.identity
    keystone.update_service(next(keystone.services(type="compute")), name="nova")  # nova-manage looks for this name.
    printed = reader.follow(
        "docs/guides/quotas.md#switch-nova-to-unified-limits", until="[quota]", fails=["migrate_to_unified_limits"]
    )
    login = accounts.SERVICE.auth(Endpoints.load(site.folder))
    reader.own_names |= {
        "ENDPOINT_ID": printed.split()[-1],
        "https://keystone.example.org/v3": login["auth_url"],
        "PASSWORD": login["password"],
    }
    reader.follow("docs/guides/quotas.md#switch-nova-to-unified-limits")
    ctl1.write(NOVA_CONF, f"{ctl1.read(NOVA_CONF)}\n{(reader.folder / 'unified-limits.conf').read_text()}")
    ctl1.run("systemctl restart nova-api nova-conductor")
    wait_for_api(site)

    reader.follow("docs/guides/quotas.md#set-a-quota")

    assert [each.status for each in site.boot_many("g1.a100-10c", 2, cloud="lab-research")] == ["ACTIVE"] * 2
    with pytest.raises(LabError, match="CUSTOM_GPU_A100_10C is over limit"):
        site.boot("g1.a100-10c", cloud="lab-research")
