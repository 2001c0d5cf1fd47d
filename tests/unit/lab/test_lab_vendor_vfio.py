import pytest

from gpulab import LabError

PF, VF, NEXT_VF, THIRD_VF = "0000:41:00.0", "0000:41:00.4", "0000:41:00.5", "0000:41:00.6"
HEADING = "ID    : vGPU Name"


@pytest.fixture
def bench(make_bench):
    return make_bench([{"model": "l40s", "address": PF, "vfs": True, "vgpus": ["L40S-24Q"]}])


def set_type(bench, vf, value):
    return bench.write(f"{vf}/nvidia/current_vgpu_type", value)


def creatable(bench, vf):
    return bench.read(f"{vf}/nvidia/creatable_vgpu_types").splitlines()


def test_a_vf_lists_only_what_still_fits(bench):
    assert "nvidia" not in bench.node(PF)
    assert "mdev_supported_types" not in bench.node(VF)
    assert creatable(bench, VF) == [HEADING]
    assert creatable(bench, NEXT_VF) == [HEADING, "1155  : NVIDIA L40S-24Q", "1165  : NVIDIA L40S-24A"]
    assert set_type(bench, NEXT_VF, 1155) == "ok"
    assert creatable(bench, THIRD_VF) == [HEADING]


def test_setting_a_type_fails_as_in_the_driver(bench):
    outcomes = [set_type(bench, NEXT_VF, value) for value in ("24Q", 0, 1, 1152, 1155, 1155, 0)]

    assert outcomes == ["EINVAL", "EPERM", "EIO", "EIO", "ok", "EPERM", "ok"]
    assert [bench.read(f"{vf}/nvidia/current_vgpu_type") for vf in (VF, NEXT_VF)] == ["1155", "0"]


def test_a_guest_needs_a_type_and_then_keeps_it(bench):
    with pytest.raises(LabError, match="error getting device"):
        bench.start("guest", NEXT_VF, managed="no")
    bench.start("guest", VF, managed="no")

    assert bench.call("domains")[0]["gpus"] == [{"address": VF, "name": "NVIDIA L40S-24Q", "type": "nvidia-1155"}]
    assert set_type(bench, VF, 0) == "EPERM"


def test_a_managed_hostdev_breaks_the_vf(bench):
    with pytest.raises(LabError, match="error getting device"):
        bench.start("guest", VF, managed="yes")

    assert bench.driver(VF) == "nvidia"
    assert [set_type(bench, vf, 1155) for vf in (VF, NEXT_VF)] == ["EIO", "ok"]


def test_unbinding_the_pf_takes_the_vf_from_its_guest(bench):
    bench.start("guest", VF, managed="no")
    bench.write(f"{PF}/driver/unbind", PF)

    assert bench.call("losses") == [{"holder": "guest", "device": VF, "cause": "unbind"}]
