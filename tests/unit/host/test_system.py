"""Commands that misbehave, and files that a killed run leaves."""

import os
import subprocess

import pytest

from ansible_collections.gpufleet.compute.plugins.module_utils import _system
from ansible_collections.gpufleet.compute.plugins.module_utils._host import domains, locks, nvidia
from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.hardware import LibvirtState


def test_a_command_that_never_stops_printing_is_ended():
    with pytest.raises(GpuError, match="`yes` printed more than 64 MiB"):
        _system.run_command(["yes"], timeout=600)


def test_an_overdue_script_is_ended_with_its_children():
    reading, writing = os.pipe()
    with pytest.raises(_system.OverdueError, match=r"did not finish within 0\.2 s, and was ended"):
        _system.run_command(["sh", "-c", "(sleep 60; echo alive >/dev/fd/$0) & wait", str(writing)], 0.2, [writing])
    os.close(writing)
    with os.fdopen(reading) as pipe:
        assert pipe.read() == ""


@pytest.mark.parametrize("uri", ["test:///a\0b", 'test:///\'; echo "$(id)"\n{{ 1 }}%s\u00e9'])
def test_an_odd_uri_is_one_that_does_not_answer(uri):
    assert domains.read_libvirt(uri, _system.run_command).state is LibvirtState.UNREACHABLE


@pytest.mark.parametrize(("error", "asked"), [(_system.OverdueError, 3), (_system.StuckError, 1)])
def test_nvidia_smi_is_spared_once_it_has_hung_enough(error, asked):
    calls = []

    def hang(argv, timeout):
        calls.append(argv[0])
        raise error("late")

    run = nvidia.sparing_smi(hang, hangs=3)
    for tool in ["/bin/nvidia-smi"] * 5 + ["modprobe"]:
        with pytest.raises(error):
            run([tool])
    assert calls == ["/bin/nvidia-smi"] * asked + ["modprobe"]


def test_a_write_removes_the_drafts_of_dead_runs_only(tmp_path):
    with subprocess.Popen(["true"]) as ended:
        pass
    kept = {f".gpufleet-{os.getppid()}-a", ".hidden"}
    for name in (*kept, f".gpufleet-{ended.pid}-a"):
        (tmp_path / name).touch()

    _system.write_atomically(tmp_path / "file", b"")

    assert {path.name for path in tmp_path.iterdir()} == {*kept, "file"}


def test_a_command_runs_although_it_cannot_be_noted(tmp_path):
    (tmp_path / "gpufleet-cards.errands").touch()
    assert locks.Lock("cards", tmp_path).run(["echo", "done"]).stdout == "done\n"
