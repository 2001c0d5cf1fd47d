"""Each change that an undisturbed run makes is spoilt in turn, beside a running guest. The next run must converge."""

import itertools
import os
from typing import NamedTuple

import pytest
from integration.warm.client import boot_unit, layout, warm_host

CARD, NEIGHBOUR = "0000:41:00.0", "0000:04:00.0"
VFS = ["0000:41:00.4", "0000:41:00.5", "0000:41:00.6"]
PLAIN_VFS = ["0000:41:00.1", "0000:41:00.2"]


def uuid(index, number):
    return f"00000000-0000-4000-8000-{index:06}{number:06}"


def vgpus(**settings):
    return layout({"address": CARD, "use": "vgpu", **settings})


def mdevs(parents, *types):
    slots = enumerate(zip(parents, types, strict=False))
    return [{"parent": parent, "type": f"nvidia-{kind}", "uuid": uuid(index, kind)} for index, (parent, kind) in slots]


def typed(*types):
    return [{"address": vf, "type": f"nvidia-{kind}"} for vf, kind in zip(VFS, types, strict=False)]


class Scenario(NamedTuple):
    """The card goes round the stages, each a list of module calls. The guest has a device of it, or the other card."""

    card: dict
    stages: list
    guest_has: str = NEIGHBOUR


WHOLE = layout({"address": CARD, "use": "passthrough"})
PLAIN = layout({"address": CARD, "use": "sriov", "vf_count": 2, "vfio_vfs": PLAIN_VFS[:1]})
SCENARIOS = {
    "passthrough": Scenario(
        {"model": "titan-x"}, [[WHOLE, boot_unit()], [layout({"address": CARD, "use": "released"}), boot_unit()]]
    ),
    "pf-mdev": Scenario({"model": "v100"}, [[WHOLE], [vgpus(mdevs=mdevs([CARD] * 2, 108, 108))]]),
    "sriov-mdev": Scenario({"model": "a100", "total_vfs": 2}, [[WHOLE], [vgpus(sriov=True, mdevs=mdevs(VFS, 472))]]),
    "mig": Scenario(
        {"model": "a100", "total_vfs": 2},
        [
            [vgpus()],
            [vgpus(sriov=True, mig_instances=["3g.20gb"], mdevs=mdevs(VFS, 476))],
        ],
    ),
    "mig-to-passthrough": Scenario(
        {"model": "a100", "total_vfs": 2},
        [[vgpus(sriov=True, mig_instances=["3g.20gb"], mdevs=mdevs(VFS, 476))], [WHOLE]],
    ),
    "mig-beside-a-guest": Scenario(
        {"model": "a100", "total_vfs": 2},
        [
            [vgpus(sriov=True, mig_instances=["3g.20gb", "1g.5gb"], mdevs=mdevs(VFS, 476, 474))],
            [vgpus(sriov=True, mig_instances=["3g.20gb", "2g.10gb"], mdevs=mdevs(VFS, 476, 475))],
        ],
        guest_has=uuid(0, 476),
    ),
    "mixed-sizes": Scenario(
        {"model": "rtx6000-ada", "total_vfs": 2},
        [
            [vgpus(sriov=True, mixed_sizes=True, vendor_vgpus=typed(949, 946))],
            [vgpus(sriov=True, vendor_vgpus=typed(950))],
        ],
    ),
    "vendor-vfio-beside-a-guest": Scenario(
        {"model": "rtx6000-ada", "total_vfs": 3},
        [[vgpus(sriov=True, vendor_vgpus=typed(946))], [vgpus(sriov=True, vendor_vgpus=typed(946, 946, 946))]],
        guest_has=VFS[0],
    ),
    # A card shows its VFs only once it is back on its driver, so the role, too, takes two runs.
    "plain-vfs": Scenario({"model": "flex170", "total_vfs": 2}, [[WHOLE], [PLAIN, PLAIN]]),
}


class Stage(NamedTuple):
    calls: list
    changes: list
    state: dict


@pytest.fixture(scope="module", params=SCENARIOS)
def recorded(request, tmp_path_factory):
    """The host at the last stage, and what each stage does when nothing disturbs it."""
    card, stages, guest_has = SCENARIOS[request.param]
    neighbour = {"model": "h100-sxm", "address": NEIGHBOUR, "driver": "vfio-pci"}
    with warm_host(tmp_path_factory.mktemp("sweep"), card | {"address": CARD}, neighbour) as host:
        host.succeed(*stages[-1])
        host.lab.define_domain("tenant", [guest_has], managed=False)
        records = []
        for calls in stages:
            host.lab.forget_writes()
            host.succeed(*calls)
            records.append(Stage(calls, host.lab.changes(), host.state()))
        assert records[0].state != records[1].state
        yield host, records
        assert [domain.running for domain in host.lab.domains()] == [True]


def sweep(recorded, disturb, kinds):
    """Going round the stages saves putting the host back after each fault."""
    host, stages = recorded
    numbers = [[number for number, change in enumerate(stage.changes) if change.startswith(kinds)] for stage in stages]
    assert all(numbers)
    for lap in itertools.zip_longest(*numbers):
        for stage, number in zip(stages, lap, strict=True):
            host.lab.clear_faults()
            host.lab.forget_writes()
            if number is not None:
                print(f"Change {number}: {stage.changes[number]}")
                disturb(host, stage, number)
            host.succeed(*stage.calls)
            assert host.state() == stage.state
            assert host.lab.losses() == []


def run_until(host, stage, number, effect, constants=None):
    host.lab.spoil_change(number, effect)
    for call in stage.calls:
        run = host.start(call, constants)
        if run.reaches(number):
            return run
    raise AssertionError("The run did not come to that change.")


def kill(host, stage, number):
    run_until(host, stage, number, "hanging").kill()
    host.lab.spoil_change(number, "EIO")  # so it never happens


def fail(host, stage, number):
    message = run_until(host, stage, number, "EIO").result()["msg"]
    assert ("Input/output error" if stage.changes[number].startswith("/") else "Unknown Error") in message
    assert "0000:41:00." in message or stage.changes[number].split("/")[-2] in message


def ignore(host, stage, number):
    result = run_until(host, stage, number, "ignored").result()
    if result.get("failed"):
        assert "0000:41:00." in result["msg"] or stage.changes[number].split("/")[-2] in result["msg"]
    elif len(stage.calls) == 1:  # only a write that made no difference may go unnoticed
        assert host.state() == stage.state


def hang(host, stage, number):
    run = run_until(host, stage, number, "hanging", {"_system.KILL_SECONDS": 0})
    run.pass_deadline()
    assert "the host needs a reboot" in run.result()["msg"]
    assert "of an earlier run has still not returned" in host.fail(stage.calls[0])
    assert len(host.lab.changes()) == number + 1
    host.lab.clear_faults()  # it takes effect after all
    host.wait_until_unlocked()


def test_a_run_that_is_killed_at_any_change(recorded):
    sweep(recorded, kill, kinds=("/", "nvidia-smi", "file"))


@pytest.mark.parametrize("turn", range(3 if os.environ.get("FAULT_SWEEP") == "all" else 1))
def test_any_write_that_fails_does_nothing_or_cannot_be_interrupted(recorded, turn):
    """Each write meets one of the three in each turn. A change through nvidia-smi fails."""

    def disturb(host, stage, number):
        faults = (fail, ignore, hang) if stage.changes[number].startswith("/") else (fail,)
        faults[(number + turn) % len(faults)](host, stage, number)

    sweep(recorded, disturb, kinds=("/", "nvidia-smi"))
