"""The host modules on simulated hosts, run by Ansible."""

import json

import pytest

TITAN, T4, A100, ADA, A40 = "0000:04:00.0", "0004:3b:00.0", "0000:41:00.0", "0000:d5:00.0", "0000:81:00.0"
MDEV = "6f1c7a52-0d0e-5b8e-9c43-7d0c1f5a2e90"


def run(site, *calls, check=False):
    """Each call is (module, arguments). Returns their results, failed ones too."""
    tasks = [
        {f"gpufleet.compute.{module}": arguments, "register": f"result{index}", "ignore_errors": True}
        for index, (module, arguments) in enumerate(calls)
    ]
    results = site.folder.path / "results.json"
    content = "{{ [" + ", ".join(task["register"] for task in tasks) + "] | to_json }}"
    keep = {"copy": {"content": content, "dest": str(results)}, "delegate_to": "localhost", "check_mode": False}
    defaults = {f"gpufleet.compute.{module}": {"libvirt_uri": "{{ gpu_libvirt_uri }}"} for module, _ in calls}
    play = {"hosts": "gpu1", "gather_facts": False, "module_defaults": defaults, "tasks": [*tasks, keep]}
    played = site.playbook([play], *["--check"] * check)
    assert played.rc == 0, played.output
    assert "Traceback" not in played.output
    return json.loads(results.read_text())


def card(model, address, **more):
    return {"model": model, "address": address, **more}


def cards_in(facts):
    return {each["address"]: each for each in facts["cards"]}


def test_the_probe_finds_cards_their_true_capacity_and_their_holders(make_site):
    cards = [
        card("titan-x", TITAN),
        card("titan-x", "10000:01:00.0", dead=True),
        card("t4", T4, mdevs=[{"type": "T4-4Q", "uuid": MDEV}]),
        card("a100", A100),
        card("a40", A40, vfs=True, mdevs=["A40-12Q"]),
        card("rtx6000-ada", ADA, vfs=True, vgpus=["RTX6000-Ada-48Q"]),
        card("nic", "0000:5e:00.0"),
    ]
    site = make_site(gpu1={"cards": cards})
    site.host("gpu1").define_domain("tenant", [MDEV], running=False)
    pid = site.host("gpu1").hold(MDEV)

    facts = run(site, ("gpu_facts", {}))[0]["ansible_facts"]["ansible_gpu"]

    found = cards_in(facts)
    capacity = {address: {kind["name"]: kind["capacity"] for kind in found[address]["vgpu_types"]} for address in found}
    assert [(address, each["mechanism"], each["dead"]) for address, each in found.items()] == [
        (TITAN, "none", False),
        (A100, "hidden", False),
        (A40, "sriov-mdev", False),
        (ADA, "vendor-vfio", False),
        (T4, "pf-mdev", False),
        ("10000:01:00.0", "none", True),
    ]
    assert capacity[A100]["GRID A100-10C"] == capacity[A40]["NVIDIA A40-12Q"] == capacity[T4]["GRID T4-4Q"] == 4
    assert capacity[ADA]["NVIDIA RTX6000-Ada-8Q"] == 6
    assert found[TITAN]["siblings"] == ["0000:04:00.1"]
    assert (found[A40]["numa_node"], found[A40]["vfs"][10]) == (1, "0000:81:01.6")
    assert facts["iommu"] == {"enabled": True, "interrupts_isolated": True, "allow_unsafe_interrupts": False}
    assert [(each["name"], each["running"], each["mdevs"]) for each in facts["libvirt"]["domains"]] == [
        ("tenant", False, [MDEV])
    ]
    assert [(each["pid"], each["devices"]) for each in facts["processes"]] == [(pid, [MDEV])]
    assert site.host("gpu1").writes() == []


def test_each_module_predicts_does_and_then_rests(make_site):
    cards = [
        card("titan-x", TITAN),
        card("t4", T4, mdevs=["T4-8Q"]),
        card("a100", A100),
        card("a40", A40, vfs=True),
        card("rtx6000-ada", ADA, vfs=True, vgpus=["RTX6000-Ada-48Q"]),
        card("flex170", "0000:18:00.0"),
        card("uhd630", "0000:00:02.0"),
    ]
    site = make_site(gpu1={"cards": cards})
    sizes = [{"parent": "81:00.4", "type": "A40-24Q"}, {"parent": "81:00.5", "type": "A40-8Q"}]
    gvt = [{"parent": "00:02.0", "type": "i915-GVTg_V5_4", "count": 2}]
    layout = [
        {"address": A40, "use": "vgpu", "sriov": True, "mixed_sizes": True, "mdevs": sizes},
        {"address": "00:02.0", "use": "vgpu", "mdevs": gvt},
    ]
    calls = [
        ("vfio_binding", {"cards": ["04:00.0"]}),
        (
            "mdev",
            {
                "mdevs": [
                    {"parent": T4, "type": "t4-4q", "count": 4},
                    {"parent": T4, "type": "T4-8Q", "state": "absent"},
                ]
            },
        ),
        ("mig_instances", {"cards": [{"address": A100, "instances": ["3g.20gb", "A100-2-10C", "2g.10gb"]}]}),
        ("vgpu_type", {"vfs": [{"address": "D5:00.4", "type": "RTX6000-Ada-8Q"}]}),
        ("sriov_vfs", {"cards": [{"address": "18:00.0", "count": 3}]}),
        ("gpu_layout", {"cards": layout}),
    ]

    predicted = run(site, *calls, check=True)
    assert site.host("gpu1").writes() == []
    results = run(site, *calls, *calls)

    assert [result.get("msg") for result in results] == [None] * 12
    assert [result["steps"] for result in results] == [result["steps"] for result in predicted] + [[]] * 6
    found = cards_in(results[-1]["facts"])
    assert [site.host("gpu1").driver(address) for address in (TITAN, "0000:04:00.1")] == ["vfio-pci"] * 2
    assert [mdev["type"] for mdev in found[T4]["mdevs"]] == ["nvidia-232"] * 4
    assert sorted(each["profile"] for each in found[A100]["mig"]["instances"]) == ["2g.10gb", "2g.10gb", "3g.20gb"]
    assert found[ADA]["vendor_vgpus"] == [{"address": "0000:d5:00.4", "type": "nvidia-946"}]
    assert [len(found["0000:18:00.0"]["vfs"]), len(found[A40]["mdevs"]), len(found["0000:00:02.0"]["mdevs"])] == [
        3,
        2,
        2,
    ]


@pytest.mark.parametrize("running", [True, False])
def test_no_module_takes_a_device_from_a_guest(make_site, running):
    cards = [
        card("titan-x", TITAN, driver=["vfio-pci", "vfio-pci"]),
        card("a100", A100, vfs=True, mdevs=[{"type": "A100-10C", "uuid": MDEV}]),
        card("rtx6000-ada", ADA, vfs=True, vgpus=["RTX6000-Ada-8Q"]),
    ]
    site = make_site(gpu1={"cards": cards})
    site.host("gpu1").define_domain("tenant", [TITAN, MDEV, "0000:d5:00.4"], running=running, managed=False)

    results = run(
        site,
        ("vfio_binding", {"cards": [TITAN], "state": "absent"}),
        ("vfio_binding", {"cards": [A100]}),
        ("mdev", {"mdevs": [{"uuid": MDEV, "state": "absent"}]}),
        ("sriov_vfs", {"cards": [{"address": ADA, "count": 0}]}),
        ("vgpu_type", {"vfs": [{"address": "d5:00.4", "state": "absent"}]}),
        ("mig_instances", {"cards": [{"address": A100, "instances": ["7g.40gb"]}]}),
        ("gpu_layout", {"cards": [{"address": A100, "use": "released"}]}),
    )

    for result in results:
        assert f"{'running' if running else 'stopped'} guest 'tenant'" in result["msg"]
    assert site.host("gpu1").writes() == []


def test_what_cannot_be_known_to_be_safe_is_refused(make_site):
    cards = [
        card("titan-x", TITAN),
        card("nic", "0000:5e:00.0", iommu_group_of=TITAN),
        card("t4", T4, mdevs=[{"type": "T4-4Q", "uuid": MDEV}]),
        card("v100", A100, mdevs=["V100-4Q"]),
    ]
    site = make_site(gpu1={"cards": cards})
    site.host("gpu1").hold(MDEV)

    stranger, process, silent, too_many, number = run(
        site,
        ("vfio_binding", {"cards": [TITAN]}),
        ("mdev", {"mdevs": [{"uuid": MDEV, "state": "absent"}]}),
        ("mdev", {"mdevs": [{"parent": A100, "state": "absent"}], "libvirt_uri": "test:///none.xml"}),
        ("mdev", {"mdevs": [{"parent": T4, "type": "T4-4Q", "count": 5}]}),
        ("vfio_binding", {"cards": [2460.0]}),
    )

    assert "with 0000:5e:00.0, and a guest needs the whole group" in stranger["msg"]
    assert "used by process" in process["msg"]
    assert "libvirt cannot say" in silent["msg"]
    assert "Use 1 to 4" in too_many["msg"]
    assert 'Quote it, as in "0000:41:00.0"' in number["msg"]
    assert site.host("gpu1").writes() == []


def mig_layout():
    return {"address": A100, "use": "vgpu", "sriov": True, "mig_instances": ["3g.20gb", "2g.10gb", "1g.5gb"]}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda host: host.strand_pf(A100), "sriov-manage failed"),
        (lambda host: host.limit_mig_instances(A100, 1), "Could not create 2g.10gb and 1g.5gb"),
        (lambda host: host.break_sriov_manage(A100), "reported as done, but it has 0"),
    ],
)
def test_a_card_that_fails_blocks_only_itself_and_the_next_run_finishes(make_site, spoil, message):
    site = make_site(gpu1={"cards": [card("a100", A100), card("titan-x", "0000:c1:00.0")]})
    call = ("gpu_layout", {"cards": [mig_layout(), {"address": "c1:00.0", "use": "passthrough"}]})
    spoil(site.host("gpu1"))

    assert message in run(site, call)[0]["msg"]
    assert site.host("gpu1").driver("0000:c1:00.0") == "vfio-pci"

    site.host("gpu1").clear_faults()
    assert len(cards_in(run(site, call)[0]["facts"])[A100]["mig"]["instances"]) == 3


def test_a_pending_mig_mode_is_a_warning_until_the_card_is_reset(make_site):
    site = make_site(gpu1={"cards": [card("a100", A100)]})
    call = ("gpu_layout", {"cards": [mig_layout()]})
    site.host("gpu1").defer_mig_mode(A100)

    first, second = run(site, call, call)
    assert (first["failed"], second["changed"]) == (False, False)
    assert all("only after a reset" in json.dumps(result["warnings"]) for result in (first, second))

    site.host("gpu1").reset_card(A100)
    assert len(cards_in(run(site, call)[0]["facts"])[A100]["mig"]["instances"]) == 3


def test_a_busy_unbind_lock_and_a_write_that_does_nothing_are_reported(make_site):
    site = make_site(gpu1={"cards": [card("t4", T4), card("titan-x", TITAN), card("a100", A100)]})
    site.host("gpu1").hold_unbind_lock(T4)
    site.host("gpu1").hold_unbind_lock(A100)
    site.host("gpu1").ignore_writes("*/drivers_probe")

    locked, vfs, ignored = run(
        site,
        ("vfio_binding", {"cards": [T4]}),
        ("sriov_vfs", {"cards": [{"address": A100}]}),
        ("vfio_binding", {"cards": [TITAN]}),
    )

    assert "will not let go" in locked["msg"]
    assert "unbindLock" in vfs["msg"]
    assert f"Could not bind {TITAN} to vfio-pci: it is on no driver" in ignored["msg"]
    assert site.host("gpu1").driver(T4) == "nvidia"


def test_a_reclaimed_mdev_loses_its_definition(make_site):
    site = make_site(gpu1={"cards": [card("t4", T4, mdevs=[{"type": "T4-4Q", "uuid": MDEV}])]})
    site.host("gpu1").run(["mdevctl", "define", "--auto", "--uuid", MDEV])
    run(site, ("mdev", {"mdevs": [{"parent": T4, "state": "absent"}]}))
    assert site.host("gpu1").run("mdevctl list --defined; mdevctl list").stdout.strip() == ""


def test_gpu_host_alone_prepares_a_host_that_has_no_nova_yet(make_site):
    site = make_site(
        gpu1={"cards": [card("a100", A100, driver="vfio-pci"), card("uhd630", "00:02.0", mdevs=["i915-GVTg_V5_8"])]}
    )
    pools = [{"name": "ten", "profile": "A100-10C", "cards": "A100"}, {"name": "gvt", "profile": "i915-GVTg_V5_4"}]
    play = [
        {"hosts": "gpu1", "gather_facts": False, "roles": ["gpufleet.compute.gpu_host"], "vars": {"gpu_pools": pools}}
    ]

    first = site.playbook(play)

    assert first.rc == 0, first.output
    types = [line.split()[2] for line in site.host("gpu1").run("mdevctl list").stdout.splitlines() if line]
    assert sorted(types) == ["i915-GVTg_V5_4"] * 2 + ["nvidia-471"] * 4
    assert site.playbook(play).changed == {"gpu1": 0}
