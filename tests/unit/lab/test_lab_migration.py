"""What the imitated hypervisor can send to another host or save to disk, and what it refuses."""

import pytest

from gpulab import LabError
from gpulab.handle import hostdev_xml

TITAN, T4, L40S, VF, GVT = "0000:04:00.0", "0000:3b:00.0", "0000:41:00.0", "0000:41:00.4", "0000:00:02.0"
SMALL, TWIN, LARGE, INTEL = (f"00000000-0000-4000-8000-00000000000{number}" for number in range(4))
REFUSAL = "VFIO migration is not supported"


@pytest.fixture
def bench(make_bench):
    return make_bench(
        [
            {"model": "titan-x", "address": TITAN, "driver": ["nouveau", "vfio-pci"]},
            {"model": "t4", "address": T4, "mdevs": [{"type": "T4-4Q", "uuid": each} for each in (SMALL, TWIN)]},
            {"model": "t4", "address": "0000:3c:00.0", "mdevs": [{"type": "T4-8Q", "uuid": LARGE}]},
            {"model": "l40s", "address": L40S, "vfs": True, "vgpus": ["L40S-24Q"]},
            {"model": "uhd630", "address": GVT, "mdevs": [{"type": "i915-GVTg_V5_4", "uuid": INTEL}]},
        ]
    )


def domains(bench):
    return {
        domain["name"]: (domain["running"], [gpu.get("uuid", gpu.get("address")) for gpu in domain["gpus"]])
        for domain in bench.call("domains")
    }


def arrive(bench, device):
    """One bench plays both ends, so the domain arrives under another name."""
    xml = f"<domain><name>arrived</name><devices>{hostdev_xml(device, managed=False)}</devices></domain>"
    bench.call("receive_domain", xml=xml, kinds=bench.call("send_domain", name="guest"))


@pytest.mark.parametrize("operation", ["send_domain", "save_domain"])
@pytest.mark.parametrize("device", [TITAN, INTEL])
def test_a_device_without_a_migrating_driver_keeps_its_domain_in_place(bench, operation, device):
    bench.start("guest", device)

    with pytest.raises(LabError, match=REFUSAL):
        bench.call(operation, name="guest")

    assert domains(bench) == {"guest": (True, [device])}


@pytest.mark.parametrize(("device", "card"), [(SMALL, T4), (VF, L40S)])
def test_a_vgpu_can_leave_unless_its_card_has_the_fault(bench, device, card):
    bench.start("guest", device, managed="no")
    assert len(bench.call("send_domain", name="guest")) == 1

    bench.call("set_card_faults", address=card, cannot_migrate=True)

    with pytest.raises(LabError, match=REFUSAL):
        bench.call("send_domain", name="guest")


def test_a_domain_arrives_on_a_vgpu_of_the_same_type(bench):
    bench.start("guest", SMALL)

    arrive(bench, TWIN)

    assert domains(bench) == {"guest": (True, [SMALL]), "arrived": (True, [TWIN])}


@pytest.mark.parametrize(
    ("device", "reason"), [(LARGE, "load of migration failed"), (SMALL, "is in use"), ("0000:41:00.5", "error getting")]
)
def test_a_domain_that_cannot_arrive_leaves_nothing_behind(bench, device, reason):
    bench.start("guest", SMALL)

    with pytest.raises(LabError, match=reason):
        arrive(bench, device)

    assert domains(bench) == {"guest": (True, [SMALL])}
    bench.start("next", LARGE)


def test_a_saved_domain_wakes_without_what_was_detached_and_next_starts_with_it(bench):
    bench.start("guest", TITAN)
    bench.call("detach_device", name="guest", xml=hostdev_xml(TITAN, managed=True))
    assert (bench.driver(TITAN), "hostdev" in bench.call("domains")[0]["xml"]) == ("nouveau", False)

    bench.call("save_domain", name="guest")
    assert domains(bench) == {"guest": (False, [TITAN])}
    bench.call("start_domain", name="guest")
    assert domains(bench) == {"guest": (True, [])}

    bench.call("stop_domain", name="guest")
    bench.call("start_domain", name="guest")
    assert (domains(bench), bench.call("losses")) == ({"guest": (True, [TITAN])}, [])


def test_a_detached_device_that_another_domain_took_is_not_attached(bench):
    bench.start("guest", SMALL)
    bench.call("detach_device", name="guest", xml=hostdev_xml(SMALL, managed=False))
    bench.start("other", SMALL)

    with pytest.raises(LabError, match="is in use by driver QEMU, domain other"):
        bench.call("attach_device", name="guest", xml=hostdev_xml(SMALL, managed=False))

    assert domains(bench) == {"guest": (True, []), "other": (True, [SMALL])}
