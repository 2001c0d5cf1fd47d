"""Which processes get the SIGHUP. The code under test sees only those that the test has started."""

import contextlib
import os
import pty
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest

from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf import reload
from ansible_collections.gpufleet.compute.plugins.modules import _nova_reload

PROGRAM = """
import os, signal, sys
if "--no-handler" not in sys.argv:
    signal.signal(signal.SIGHUP, lambda *_: os.write(2, b"reloaded\\n"))
if "--blocked" in sys.argv:
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
if "--worker" in sys.argv:
    os.fork()
os.write(2, b"%d\\n" % os.getpid())
os.read(0, 1)
"""
THREADS = {"OS_NOVA_DISABLE_EVENTLET_PATCHING": "True"}


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Each process ends with its input."""
    pids = []
    monkeypatch.setattr(reload, "process_ids", lambda: pids)
    python = tmp_path / "venv/bin/python3"

    with contextlib.ExitStack() as children:

        def start(*arguments, name="nova-compute", argv0=python, library="oslo_service-4.9.0.dist-info", **options):
            (tmp_path / "venv/lib/python3.11/site-packages" / library).mkdir(parents=True, exist_ok=True)
            (script := tmp_path / name).write_text(PROGRAM)
            environment = {"PYTHONHOME": sys.base_prefix, **options.pop("env", {})}
            options = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, **options}
            command = [argv0, "-S", script, *arguments]
            child = children.enter_context(
                subprocess.Popen(command, executable=sys.executable, env=environment, **options)
            )
            pids.extend(int(child.stderr.readline()) for _ in range(2 if "--worker" in arguments else 1))
            return child

        yield start


@pytest.fixture
def conf(tmp_path):
    path = tmp_path / "nova.conf"
    path.write_text("[DEFAULT]\n")
    return path


@pytest.fixture
def run(start, systemd, conf, monkeypatch):
    """The module's result: whether it changed, and whether it warned."""
    systemd.add("openstack-nova-compute", conf, running=False)
    monkeypatch.setattr(_nova_reload, "run_command", systemd)

    def run(version="34.0.0"):
        warnings = []
        result = _nova_reload.work(
            SimpleNamespace(params={"nova_version": version, "timeout": 5}, warn=warnings.append)
        )
        return result["changed"], bool(warnings)

    return run


def reloads(child):
    """Ends it, and fails if a signal already has."""
    output = child.communicate()[1]
    assert child.returncode == 0
    return output.count(b"reloaded")


def test_only_the_main_process_of_nova_compute_gets_the_signal(start, run):
    with contextlib.ExitStack() as terminal:
        master, slave = (terminal.enter_context(os.fdopen(end)) for end in pty.openpty())
        main = start("--worker")
        spared = {
            "still starting": start("--no-handler"),
            "on a terminal": start(stdout=slave),
            "another service": start(name="nova-conductor"),
            "a wrapper": start("nova-compute", name="supervise"),
            "an init script": start(argv0="/bin/sh"),
        }
        assert master.isatty()
        assert run() == (True, False)
    assert reloads(main) == 1
    assert {name: reloads(child) for name, child in spared.items()} == dict.fromkeys(spared, 0)


def test_a_release_that_needs_no_signal_gets_none(start, run):
    child = start()
    assert (run("25.2.1"), reloads(child)) == ((False, False), 0)


@pytest.mark.parametrize(
    ("version", "library", "env", "survives"),
    [
        ("34.0.0", "oslo_service-4.8.0.dist-info", {}, False),
        ("34.0.0", "oslo.service-4.5.1-py3.12.egg-info", {}, False),
        ("34.0.0", "oslo_service-4.10.0.dist-info", {}, True),
        ("33.0.0", "oslo_service-4.5.1.dist-info", THREADS, False),
        ("33.0.0", "oslo_service-4.5.1.dist-info", {}, True),
    ],
)
def test_one_on_threads_is_spared_where_the_signal_would_end_it(start, run, version, library, env, survives):
    child = start(library=library, env=env)
    assert (run(version), reloads(child)) == ((survives, not survives), survives)


def test_one_that_could_not_read_its_files_again_is_spared(start, run, conf):
    child = start()
    conf.write_text("[DEFAULT]\nnonsense\n")
    with pytest.raises(GpuError, match=f"Line 2 of {conf}"):
        run()
    assert reloads(child) == 0


def test_a_signal_that_is_not_taken_is_an_error(start, run, monkeypatch):
    monkeypatch.setattr(reload, "_DELIVERY_SECONDS", 0)
    child = start("--blocked")
    with pytest.raises(GpuError, match=f"process {child.pid}. takes no signal"):
        run()


def test_one_that_cannot_reload_restarts_unless_that_would_bring_in_an_edit(run, systemd, conf):
    systemd.add("openstack-nova-compute", conf)
    assert (run(), systemd.restarts) == ((True, False), ["openstack-nova-compute"])

    time.sleep(0.05)  # a process's start is known to a hundredth of a second
    conf.write_text("[DEFAULT]\ndebug = true\n")
    assert (run(), len(systemd.restarts)) == ((False, True), 1)
