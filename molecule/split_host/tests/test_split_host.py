import json
import re
import signal
import sys
from collections import Counter
from pathlib import Path

import pytest

WHOLE, SPLIT = "0000:3b:00.0", "0000:d8:00.0"
KILLED = Path(__file__).parent.parent / "killed/provision.yml"


def test_the_audit_is_clean(findings):
    assert findings("error", "warning") == {}


def test_identical_cards_are_on_different_drivers(site):
    gpu1 = site.host("gpu1").testinfra
    assert "in use: vfio-pci" in gpu1.check_output(f"lspci -k -s {WHOLE}")
    assert "in use: nvidia" in gpu1.check_output(f"lspci -k -s {SPLIT}")


def test_both_flavors_boot(site):
    assert [(gpu.address, gpu.type) for gpu in site.gpus(site.boot("t4.whole"))] == [(WHOLE, None)]
    assert [(gpu.address, gpu.type) for gpu in site.gpus(site.boot("t4.quarter"))] == [(SPLIT, "nvidia-232")]


@pytest.mark.parametrize(
    ("flavor", "pool", "profile", "state"), [("t4.whole", 0, "T4-2Q", "running"), ("t4.quarter", 1, "T4-8Q", "stopped")]
)
def test_a_guest_keeps_its_device(site, pools, provision, footprint, flavor, pool, profile, state):
    guest = site.boot(flavor, name="paying-tenant")
    if state == "stopped":
        site.stop(guest)
    before = footprint()
    pools[pool]["profile"] = profile

    assert f"{state} guest 'paying-tenant'" in provision(fails=True).output
    assert footprint() == before


def test_a_boot_between_the_plan_and_the_fence_keeps_its_card(site, pools):
    def role(name, tasks_from="main"):
        return {"ansible.builtin.import_role": {"name": f"gpufleet.compute.{name}", "tasks_from": tasks_from}}

    boot = "import sys, gpulab; gpulab.Site(sys.argv[1]).boot('t4.quarter', name='racer')"
    race = {"ansible.builtin.command": {"argv": [sys.executable, "-c", boot, str(site.folder.path)]}}
    tasks = [role("gpu_plan"), race | {"delegate_to": "localhost"}, role("gpu_host", "apply")]
    pools[1]["profile"] = "T4-8Q"
    site.host("gpu1").forget_writes()

    run = site.playbook([{"hosts": "gpu1", "gather_facts": False, "tasks": tasks}], variables={"gpu_pools": pools})

    assert re.search(r"Cannot fence: .*racer", run.output), run.output
    assert site.host("gpu1").writes() == []
    assert [gpu.type for server in site.servers() for gpu in site.gpus(server)] == ["nvidia-232"]


def test_the_free_part_of_a_quarantined_card_takes_no_guest(site, pools, provision):
    guest = site.boot("t4.quarter")
    provision(gpu_quarantine=[SPLIT])
    site.host("gpu1").update_resources()
    assert "No valid host" in site.boot("t4.quarter").fault

    # As a run leaves it that is killed during a restart.
    service = next(site.cloud.compute.services(binary="nova-compute"))
    site.cloud.compute.disable_service(service, disabled_reason="Paused by gpufleet.compute for a restart")
    run = site.playbook("gpufleet.compute.reinstate", variables={"gpu_pools": pools, "gpu_reinstate": "D8:00.0"})

    assert run.rc == 0, run.output
    assert [len(site.gpus(each)) for each in (guest, site.boot("t4.quarter"))] == [1, 1]


def test_a_change_that_is_killed_after_each_write_harms_nobody_and_ends(site, pools, findings, tmp_path, monkeypatch):
    guest = site.boot("t4.whole")
    pools[1]["profile"] = "T4-8Q"
    (tmp_path / "writes").touch()
    monkeypatch.setenv("KILLED_AFTER", str(tmp_path / "writes"))

    while (run := site.playbook(KILLED, variables={"gpu_pools": pools})).rc == -signal.SIGKILL:
        arrival = site.boot("t4.quarter")
        assert len(site.gpus(arrival)) == 1 or "No valid host was found" in arrival.fault, run.output
        site.delete(arrival)

    assert run.rc == 0, run.output
    modules = Counter(json.loads(line)[0] for line in (tmp_path / "writes").read_text().splitlines())
    assert modules >= Counter(placement_provider=2, nova_service_pause=2, nova_gpu_config=2, gpu_layout=1), modules
    assert findings("error", "warning") == {}
    assert [gpu.name for gpu in site.gpus(site.boot("t4.quarter"))] == ["GRID T4-8Q"]
    assert [gpu.address for gpu in site.gpus(guest)] == [WHOLE]


def test_a_removed_pool_leaves_nothing_behind_and_its_card_moves_on(site, pools, provision, offered):
    pools[0]["state"] = "absent"
    pools[1]["cards"] = "T4"

    # While someone else has yet to apply the settings, Nova still offers the card.
    provision(gpu_nova_deployer="files")
    site.host("gpu1").update_resources()
    assert "No valid host" in site.boot("t4.whole").fault
    provision()

    assert offered() == {f"gpu1.lab.test_pci_0000_{bus}_00_0": {"CUSTOM_GPU_T4_4Q": 4} for bus in ("3b", "d8")}
    config = site.host("gpu1").testinfra.file("/etc/nova/nova.conf").content_string
    assert "device_spec" not in config
    assert "alias" not in config
    assert [flavor.name for flavor in site.cloud.compute.flavors()] == ["t4.quarter"]
