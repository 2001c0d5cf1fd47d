"""Commands that misbehave, and files that a killed run leaves."""

import os
import signal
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


def test_a_script_whose_child_outlives_the_kill_is_stuck_and_keeps_later_runs_out(tmp_path, monkeypatch):
    """No test can put a process beyond signals, so the kill reaches only the script."""
    killpg, groups, lock = os.killpg, [], locks.Lock("cards", tmp_path)

    def kill_leader(group, number):
        assert _system.wait_until((tmp_path / "begun").exists, 60)
        groups.append(group)
        (os.kill if number == signal.SIGKILL else killpg)(group, number)

    monkeypatch.setattr(os, "killpg", kill_leader)
    monkeypatch.setattr(_system, "KILL_SECONDS", 0.2)
    try:
        with pytest.raises(_system.StuckError, match="the host needs a reboot"):
            lock.run(["sh", "-c", 'sleep 600 & touch "$0"; wait', str(tmp_path / "begun")], 0.2)
        with pytest.raises(_system.StuckError, match="of an earlier run has still not returned"), lock.held():
            pass
    finally:
        killpg(groups[0], signal.SIGKILL)


def test_a_daemon_that_keeps_the_pipes_does_not_make_a_command_stuck(tmp_path, monkeypatch):
    killpg, pid_file = os.killpg, tmp_path / "pid"

    def kill_once_detached(group, number):
        assert _system.wait_until(lambda: pid_file.exists() and pid_file.read_text(), 60)
        killpg(group, number)

    monkeypatch.setattr(os, "killpg", kill_once_detached)
    try:
        with pytest.raises(_system.OverdueError, match="and was ended"):
            _system.run_command(["setsid", "sh", "-c", 'echo $$ >"$0"; exec sleep 600', str(pid_file)], 0.2)
    finally:
        os.kill(int(pid_file.read_text()), signal.SIGKILL)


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


def test_a_draft_that_cannot_be_removed_holds_up_no_write(tmp_path):
    (tmp_path / ".gpufleet-9999999-a").mkdir()

    _system.write_atomically(tmp_path / "file", b"new")

    assert (tmp_path / "file").read_bytes() == b"new"


def test_a_command_runs_although_it_cannot_be_noted(tmp_path):
    (tmp_path / "gpufleet-cards.errands").touch()
    assert locks.Lock("cards", tmp_path).run(["echo", "done"]).stdout == "done\n"
