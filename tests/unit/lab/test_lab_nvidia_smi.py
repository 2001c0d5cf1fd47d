import re

import pytest

PF, BUS_ID = "0000:4f:00.0", "00000000:4F:00.0"
VFS = [f"0000:4f:00.{number}" for number in range(4, 8)]


@pytest.fixture
def card(make_bench):
    return lambda model, **keys: make_bench([{"model": model, "address": PF, **keys}])


def mig_modes(smi, bench):
    return smi(bench, "--query-gpu=mig.mode.current,mig.mode.pending --format=csv,noheader")[1].strip()


def test_mig_mode_changes_only_without_vfs(card, smi):
    bench = card("a100")

    assert smi(bench, f"-i {BUS_ID} -mig 1") == (0, f"Enabled MIG Mode for GPU {BUS_ID}\nAll done.\n")
    assert mig_modes(smi, bench) == "Enabled, Enabled"
    assert bench.call("journal") == [{"path": "nvidia-smi", "value": f"-i {BUS_ID} -mig 1", "outcome": "ok"}]
    assert smi(card("a100", vfs=True), f"-i {PF} -mig 1")[0] == 19
    assert smi(card("a40"), f"-i {PF} -mig 1")[0] == 3
    assert mig_modes(smi, card("a40")) == "[N/A], [N/A]"


def test_a_pending_mode_claims_success_and_needs_a_reset(card, smi):
    bench = card("a100")
    bench.call("set_card_faults", address=PF, defers_mig_mode=True)
    status, output = smi(bench, "-mig 1")

    assert (status, output.splitlines()[-1]) == (0, "All done.")
    assert mig_modes(smi, bench) == "Disabled, Enabled"
    assert smi(bench, f"-i {PF} -r")[0] == 0
    assert mig_modes(smi, bench) == "Enabled, Enabled"


@pytest.mark.parametrize(
    ("profiles", "status", "numbers"),
    [
        ("19,19,14,9", 23, [13, 11, 3]),
        ("9,19,14,19", 0, [2, 7, 4, 8]),
        ("9:0,3g.20gb:4", 0, [1, 2]),
        ("20,20", 23, [13]),
        ("9:2", 2, []),
        ("77", 2, []),
    ],
)
def test_instances_are_placed_one_by_one(card, smi, profiles, status, numbers):
    bench = card("a100", mig=True)

    assert smi(bench, f"mig -i {PF} -cgi {profiles}")[0] == status
    assert [int(number) for number in re.findall(r"(\d+) +\d:\d", smi(bench, "mig -lgi")[1])] == numbers


def test_creating_instances_can_stop_early(card, smi):
    bench = card("a100", mig=True)
    bench.call("set_card_faults", address=PF, instances_left=1)
    status, output = smi(bench, "mig -cgi 19,19")

    assert (status, output.count("Successfully created")) == (23, 1)


def test_mig_listings(card, smi):
    bench = card("a100", mig=["3g.20gb:0"])

    assert "|   0  MIG 3g.20gb          9        1          0:4     |" in smi(bench, "mig -lgi")[1]
    assert re.findall(r"\d/\d", smi(bench, "mig -lgip")[1]) == ["3/7", "1/1", "2/4", "1/3", "1/2", "0/1", "0/1"]
    assert "GPU  0 Profile ID  9 Placements: {0,4}:4\nGPU  0 Profile ID  5 Placement : " in smi(bench, "mig -lgipp")[1]
    assert smi(card("a100", mig=True), "mig -lgi") == (6, "No GPU instances found: Not Found\n")
    assert smi(card("a100"), "mig -lgip") == (6, "No MIG-enabled devices found.\n")


def test_a_mig_backed_type_needs_a_free_instance_and_then_pins_it(card, smi):
    bench = card("a100", vfs=True, mig=["3g.20gb", "1g.5gb"])

    assert [bench.available(VFS[0], number) for number in (471, 474, 475, 476)] == [0, 1, 0, 1]
    assert [bench.create(vf, 476) for vf in VFS[:2]] == ["ok", "EIO"]
    assert [smi(bench, f"mig -dgi -gi {number}")[0] for number in (2, 7, 7)] == [19, 0, 6]


def test_a_compute_instance_must_go_first(card, smi):
    bench = card("a100", mig=True)
    smi(bench, "mig -cgi 0 -C")

    assert [smi(bench, f"mig {verb} -gi 0")[0] for verb in ("-dgi", "-dci", "-dci", "-dgi")] == [19, 0, 6, 0]


def test_a_rebind_keeps_only_mig_mode(card, smi):
    sliced, mixed = card("a100", mig=["7g.40gb"]), card("a40", mixed_sizes=True)
    for bench in (sliced, mixed):
        bench.write(f"{PF}/driver/unbind", PF)
        bench.write("/sys/bus/pci/drivers_probe", PF)

    assert smi(sliced, "mig -lgi") == (6, "No GPU instances found: Not Found\n")
    assert re.search("vGPU Heterogeneous Mode +: Disabled", smi(mixed, "-q")[1])


def test_mixed_sizes_share_a_card(card, smi):
    bench = card("a40", vfs=True)

    assert smi(bench, f"vgpu -i {PF} -shm 1") == (0, f"Enabled vGPU heterogeneous mode for GPU {BUS_ID}\n")
    assert re.search("vGPU Heterogeneous Mode +: Enabled", smi(bench, f"-q -i {PF}")[1])
    assert [bench.create(vf, number) for vf, number in zip(VFS, (565, 564, 562, 557), strict=True)] == [
        *["ok"] * 3,
        "EIO",
    ]
    assert smi(bench, "vgpu -shm 0")[0] == 19
    assert smi(card("a100"), "vgpu -shm 1")[0] == 3


@pytest.mark.parametrize(("number", "most"), [(564, 2), (562, 4), (560, 8), (558, 16)])
def test_mixed_size_mode_lowers_the_maxima(card, number, most):
    bench = card("a40", vfs=True, mixed_sizes=True)

    assert [bench.create(f"{PF}/virtfn{index}", number) for index in range(32)].count("ok") == most


def test_a_garbled_nvidia_smi_exits_0_and_does_nothing(card, smi):
    bench = card("a100")
    bench.call("set_card_faults", address="*", garbles=True)

    assert smi(bench, "-mig 1")[0] == 0
    bench.call("clear_faults")
    assert mig_modes(smi, bench) == "Disabled, Disabled"
