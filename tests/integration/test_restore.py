"""What the boot unit does when a host comes back with trouble. Ansible runs once, to set the host up."""

import json

import pytest
from integration.plays import HOST_ROLE, mdevs_of, run_module

from gpulab import LabError, Site

TITAN, V100, A100, GVT = "0000:04:00.0", "0000:3b:00.0", "0000:41:00.0", "0000:00:02.0"
ADOPTED, LATER = "6f1c7a52-0d0e-5b8e-9c43-7d0c1f5a2e90", "0a7d1c52-1111-4b8e-9c43-7d0c1f5a2e90"
UNIT = "gpufleet-restore"
POOLS = [
    {"name": "titan", "profile": "passthrough", "cards": TITAN},
    {"name": "v100", "profile": "V100-4Q"},
    {"name": "a100", "profile": "A100-20C"},
    {"name": "gvt", "profile": "i915-GVTg_V5_4"},
]
HOST = {
    "cards": [
        {"model": "titan-x", "address": TITAN},
        {"model": "v100", "address": V100, "mdevs": [{"type": "V100-4Q", "uuid": ADOPTED}]},
        {"model": "a100", "address": A100},
        {"model": "uhd630", "address": GVT},
    ],
    "files": {
        "/etc/systemd/system/libvirtd.service": (
            "[Service]\nType=oneshot\nExecStart=ls /sys/bus/mdev/devices\n[Install]\nWantedBy=multi-user.target\n"
        )
    },
}


@pytest.fixture(scope="module")
def provisioned(tmp_path_factory):
    with Site.up({"cloud": False, "hosts": {"gpu1": HOST}}, tmp_path_factory.mktemp("restore")) as site:
        host = site.host("gpu1")
        host.define_domain("tenant", [ADOPTED])
        run = site.playbook(HOST_ROLE, variables={"gpu_pools": POOLS})
        assert run.rc == 0, run.output
        mdevs = mdevs_of(host)
        assert len(mdevs) == 8
        yield site, mdevs


@pytest.fixture
def host(provisioned):
    host = provisioned[0].host("gpu1")
    host.run("rm -f /var/log/units/*")
    host.forget_writes()
    return host


@pytest.fixture
def saved(provisioned):
    return provisioned[1]


def journal(host, unit=UNIT):
    return host.run(f"journalctl -u {unit} -o cat").stdout


def unit_state(host):
    return host.run(f"systemctl is-active {UNIT}", check=False).stdout.strip()


def without(mdevs, card):
    return {uuid: (parent, kind) for uuid, (parent, kind) in mdevs.items() if parent[:-4] != card[:-4]}


def test_without_the_unit_a_guest_cannot_start_after_a_reboot(host):
    host.run(f"systemctl disable {UNIT}")
    host.reboot()
    host.run(f"systemctl enable {UNIT}")

    assert mdevs_of(host) == {}
    with pytest.raises(LabError, match=r"mediated device .* not found"):
        host.start_domain("tenant")


def test_every_mdev_is_back_before_libvirt_starts(host, saved):
    host.run("systemctl enable libvirtd")
    host.reboot()

    assert (mdevs_of(host), unit_state(host)) == (saved, "active")
    assert set(saved) <= set(journal(host, "libvirtd").split())
    assert host.driver(TITAN) == "vfio-pci"
    assert not [write for write in host.writes() if TITAN in write.path + write.value]  # the initramfs saw to it
    host.start_domain("tenant")


def test_an_mdev_that_was_defined_later_comes_back_for_its_guest_in_place_of_an_idle_one(host, saved):
    host.run(f"mdevctl define --uuid {LATER} --parent {V100} --type {saved[ADOPTED][1]}")
    host.define_domain("newcomer", [LATER], running=False)
    try:
        host.reboot()

        found = mdevs_of(host)
        assert (found[ADOPTED], found[LATER], len(found)) == (saved[ADOPTED], saved[ADOPTED], len(saved))
        assert unit_state(host) == "active"
        host.start_domain("newcomer")
    finally:
        host.undefine_domain("newcomer")
        host.run(f"mdevctl undefine --uuid {LATER}")


def test_sriov_manage_is_tried_again_after_it_fails_halfway(host, saved):
    host.strand_pf(A100, times=2)
    host.reboot()

    assert (mdevs_of(host), unit_state(host)) == (saved, "active")
    assert f"sriov-manage failed on {A100}" in journal(host)


def test_a_dead_card_is_reported_and_blocks_only_itself(provisioned, host, saved):
    host.kill_card(A100)
    try:
        host.reboot()
        facts = run_module(provisioned[0], "gpu_facts", gpu1={})["gpu1"]["ansible_facts"]["ansible_gpu"]
    finally:
        host.revive_card(A100)

    assert (mdevs_of(host), unit_state(host)) == (without(saved, A100), "failed")
    assert f"{A100} is not restored: {A100} is dead" in journal(host)
    assert [failure["address"] for failure in facts["boot_unit"]["failures"]] == [A100]


def test_a_card_that_keeps_failing_is_given_up_at_the_deadline(host, saved):
    drop_in = f"/etc/systemd/system/{UNIT}.service.d/patience.conf"
    host.write(drop_in, "[Service]\nEnvironment=GPUFLEET_RESTORE_SECONDS=1\n")
    host.hold_unbind_lock(A100)
    try:
        host.reboot()
    finally:
        host.clear_faults()
        host.run(["rm", drop_in])

    assert (mdevs_of(host), unit_state(host)) == (without(saved, A100), "failed")
    host.run(f"systemctl restart {UNIT}")
    assert (mdevs_of(host), json.loads(host.read("/run/gpufleet/restore.json"))["failures"]) == (saved, [])


def test_other_cards_at_saved_addresses_are_left_alone(host, saved):
    def swap(**models):
        for address, model in ((TITAN, models["titan"]), (V100, models["v100"])):
            host.remove_card(address)
            host.add_card(model, address)

    swap(titan="nvme", v100="t4")
    try:
        host.reboot()

        assert (host.driver(TITAN), mdevs_of(host)) == ("nvme", without(saved, V100))
        assert not [write for write in host.writes() if TITAN in write.path or V100 in write.path]
        assert f"{V100} is a 10de:1eb8 where a 10de:1db4 was. It is left alone." in journal(host)
        assert f"guest 'tenant' names the mdev {ADOPTED}, which is not back" in journal(host)
    finally:
        swap(titan="titan-x", v100="v100")
