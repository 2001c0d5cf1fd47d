"""The guides for maintenance as they are written, with kills and faults between their commands."""

import re
import signal
import sys
from pathlib import Path

import pytest

from gpulab.services.images import IMAGE_ID

ROOT = Path(__file__).parents[3]
sys.path.append(str(ROOT / "tests"))

from integration import driver_packages  # noqa: E402
from manual.pages import blocks_of  # noqa: E402

KILLED = Path(__file__).parent.parent / "killed/maintain.yml"
COMPUTES = ("gpu1", "gpu2", "gpu3")
OLD, NEW = "535.161.05", "550.90.05"
V100 = "0000:3b:00.0"
PROGRESS = "/var/lib/gpufleet/maintenance.json"
PATIENCE = "/etc/systemd/system/gpufleet-restore.service.d/patience.conf"


def steps(guide, language):
    return [block for block in blocks_of(f"docs/guides/{guide}.md#steps") if block.language == language]


def commands(guide):
    """Each as its playbook and its other arguments, without `ansible-playbook -i inventory.yml`."""
    return [words[3:] for block in steps(guide, "sh") for words in block.commands]


@pytest.fixture
def play(site, pools, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(playbook, *arguments, rc=0, **variables):
        result = site.playbook(playbook, *arguments, variables={"gpu_pools": pools, **variables})
        assert result.rc == rc, result.output
        return result.output

    return run


def services(site):
    return {each.host: each.disabled_reason for each in site.cloud.compute.services(binary="nova-compute")}


def reboots(site):
    return [site.host(name).reboots() for name in COMPUTES]


def drivers(site):
    return [site.host(name).read("/sys/module/nvidia/version").strip() for name in COMPUTES]


def states(site):
    return {each.name: (each.status, [gpu.name for gpu in site.gpus(each)]) for each in site.servers()}


def places(site):
    return {each.name: each.hypervisor.partition(".")[0] for each in site.servers()}


def migrations(site):
    rows = site.cloud.compute.get("/os-migrations", microversion="2.80").json()["migrations"]
    names = {server.id: server.name for server in site.servers()}
    return [(names[r["instance_uuid"]], r["migration_type"], r["status"]) for r in rows if r["instance_uuid"] in names]


def assert_all_in_service(site):
    assert services(site) == dict.fromkeys(COMPUTES)
    assert [site.host(name).run(f"test -e {PROGRESS}", check=False).returncode for name in COMPUTES] == [1, 1, 1]


def test_three_hosts_roll_to_a_new_driver_although_the_run_is_killed_twice(
    site, play, add_flavor, findings, tmp_path, monkeypatch
):
    add_flavor("plain", {"hw:cpu_policy": "shared"})
    for flavor, host in (("whole", "gpu1"), ("mdev", "gpu1"), ("vf", "gpu2"), ("plain", "gpu2")):
        site.boot(flavor, host=host)
    before = states(site)
    driver_packages.run(tmp_path, NEW)
    for name in COMPUTES:
        site.host(name).run(driver_packages.WITHOUT_MIRRORS)
    preview, roll, verify = commands("upgrade-driver")

    shown = play(*preview)

    assert "Order: gpu1, then gpu2, then gpu3." in shown
    assert f"gpu1 has NVIDIA's driver {NEW}, and this host has {OLD}" in shown
    assert "The spare capacity carries the whole roll, with 3 live migrations, 4 cold migrations" in shown
    assert (migrations(site), services(site)) == ([], dict.fromkeys(COMPUTES))

    monkeypatch.setenv("KILLED_AT", "confirmation")
    play(KILLED, *roll[1:], rc=-signal.SIGKILL)
    assert [status for status, _ in states(site).values()].count("VERIFY_RESIZE") == 1
    monkeypatch.setenv("KILLED_AT", "return")
    play(KILLED, *roll[1:], rc=-signal.SIGKILL)
    assert reboots(site) == [1, 0, 0]
    output = play(*roll)

    assert "Rebooted: gpu2 and gpu3." in output
    assert (reboots(site), drivers(site)) == ([1, 1, 1], [NEW] * 3)
    assert states(site) == before
    assert sorted(migrations(site)) == [
        ("mdev", "live-migration", "completed"),
        ("mdev", "migration", "confirmed"),
        ("plain", "live-migration", "completed"),
        ("vf", "live-migration", "completed"),
        ("vf", "migration", "confirmed"),
        ("whole", "migration", "confirmed"),
        ("whole", "migration", "confirmed"),
    ]
    assert_all_in_service(site)
    play(*verify)
    for name in COMPUTES:
        site.host(name).update_resources()
    play("gpufleet.compute.audit")
    assert findings("error", "warning") == {}


def test_a_drain_reverts_the_wrong_card_and_mends_a_failed_live_migration(site, play, findings):
    site.boot("other", host="gpu1")
    site.boot("mdev", host="gpu1")
    site.host("gpu1").break_migration(V100)
    before = states(site)
    audit, drain, resume, provision = commands("upgrade-nova")
    play(*audit)
    assert "--limit gpu1" in play("gpufleet.compute.drain", rc=2)

    output = play(*drain)

    assert "was reverted, because Nova gave it 0000:04:00.0" in output
    assert ("other", "migration", "reverted") in migrations(site)
    assert states(site) == before | {"other": ("SHUTOFF", before["other"][1])}
    assert places(site)["other"] == "gpu1" != places(site)["mdev"]

    site.host("gpu1").run("systemctl restart nova-compute")
    site.host("gpu1").wait_for_nova()
    play(*provision)
    assert "until gpufleet.compute.resume" in services(site)["gpu1"]
    assert findings("warning", "error") == {"host-drained": ["gpu1"]}

    play(*resume, gpu_verify_canaries=True, gpu_verify_canary_image=IMAGE_ID, gpu_verify_canary_flavors=["vf"])

    assert states(site) == before
    assert_all_in_service(site)
    site.host("gpu1").clear_faults()


def test_a_busy_host_is_skipped_and_an_unhealthy_one_stops_the_roll(site, play, tmp_path):
    site.pause(site.boot("whole", host="gpu1", name="paused"))
    site.boot("whole", host="gpu2", name="stopped")
    before, rebooted = states(site), reboots(site)
    (tmp_path / "patch.yml").write_text(steps("maintenance", "yaml")[0].text)
    preview, roll = commands("maintenance")
    (tmp_path / "typo.yml").write_text("[{block: [{ping: }, {ansible.builtin.aptt: {upgrade: dist}}]}]")
    assert "ansible.builtin.aptt" in play(roll[0], rc=2, gpu_maintain_tasks="typo.yml")
    assert "gpu1 cannot be emptied" in play(*preview)
    site.host("gpu2").write(PATIENCE, "[Service]\nEnvironment=GPUFLEET_RESTORE_SECONDS=1\n")
    site.host("gpu2").fail_writes(f"*/{V100}/mdev_supported_types/*/create", "EIO")

    output = play(*roll, rc=2)

    assert "restore-failed" in output
    assert "Not begun: gpu3." in output
    assert [name for name, reason in services(site).items() if reason] == ["gpu2"]
    assert states(site)["stopped"][0] == "SHUTOFF"

    site.host("gpu2").clear_faults()
    site.host("gpu2").run("systemctl restart gpufleet-restore nova-compute")
    output = play(*roll, rc=2)

    assert "Nova does not allow that for a server that is PAUSED" in output
    assert "again with --limit gpu1." in output
    assert [now - then for now, then in zip(reboots(site), rebooted, strict=True)] == [0, 1, 1]
    assert states(site) == before
    assert_all_in_service(site)


def test_provision_drains_only_where_it_may_and_names_the_guests_that_it_stops(site, play, tmp_path):
    site.boot("mdev", host="gpu1")
    plain = site.boot("plain", host="gpu2")
    before = states(site)
    newer = {"gpu_host_driver": str(driver_packages.run(tmp_path, "550.127.06")), "gpu_host_reboot": True}

    output = play("gpufleet.compute.provision", "--limit=gpu1,gpu2", **newer, gpu_host_reboot_with_guests=True)

    assert "gpu1: It needs a reboot to load NVIDIA's driver 550.127.06. Cannot change" in output
    assert f"Guests that the reboot has stopped:\n  gpu2: 'plain' ({plain.id})" in output
    assert drivers(site) == [NEW, "550.127.06", NEW]

    output = play("gpufleet.compute.provision", "--limit=gpu1", **newer, gpu_drain_moves=["live"])

    assert "Pending" not in output
    assert (drivers(site)[0], places(site)["mdev"], states(site)["mdev"]) == ("550.127.06", "gpu3", before["mdev"])
    assert_all_in_service(site)


def test_a_retired_host_leaves_nothing_behind_and_the_others_keep_their_pools(site, play, footprint):
    guest, gpu3 = site.boot("whole", host="gpu3"), site.host("gpu3")
    drain, preview, retire = ([word.replace("gpu2", "gpu3") for word in words] for words in commands("decommission"))
    before = footprint()
    assert f"{guest.id}, ACTIVE, project admin) needs a card here" in play(*retire, rc=2)
    assert "--limit gpu1" in play("gpufleet.compute.decommission", rc=2)
    play(*drain)
    assert "delete the compute service [cannot be undone" in play(*preview)
    assert footprint()[0]["gpu3"][:1] == before[0]["gpu3"][:1]

    play(*retire)

    assert gpu3.run("mdevctl list; find /etc /var/lib /usr/local /boot -name '*gpufleet*'").stdout.split() == []
    assert "vfio-pci" not in gpu3.run("lspci -k").stdout
    assert set(gpu3.run("cat /sys/bus/pci/devices/*/sriov_numvfs").stdout.split()) == {"0"}
    assert "Enabled" not in gpu3.run("nvidia-smi --query-gpu=mig.mode.current --format=csv").stdout
    assert not re.search("device_spec|alias|mdev|_in_placement", gpu3.read("/etc/nova/nova.conf"))
    aliases = re.findall(r'alias = {"name": "(\w+)', site.host("ctl1").read("/etc/nova/nova.conf"))
    assert sorted(aliases) == ["other", "vf", "whole"]
    assert sorted(each.name for each in site.cloud.compute.flavors()) == ["mdev", "other", "plain", "vf", "whole"]
    names = site.cloud.placement.get("/resource_classes", microversion="1.39").text
    names += site.cloud.placement.get("/traits", microversion="1.39").text
    assert set(re.findall(r"CUSTOM_\w+", names)) == {f"CUSTOM_GPU_{name}" for name in ("OTHER", "WHOLE", "MDEV", "VF")}
    assert not [each for each in site.cloud.placement.resource_providers() if each.name.startswith("gpu3")]
    assert sorted(services(site)) == ["gpu1", "gpu2"]
    assert site.migrate(guest).status == "ACTIVE"
    assert "Changed: nothing." in play(*retire)
