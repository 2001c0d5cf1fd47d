"""Finding a container, and telling whether a service has restarted since its files changed."""

import shutil
import subprocess

import pytest

from ansible_collections.gpufleet.compute.plugins.module_utils._host import domains
from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.hardware import LibvirtState
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import Service
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.discovery import Installed
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.ini import Document
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.launch import Launch
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.processes import start_time
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.reader import Reader
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.staleness import is_stale
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.version import detect_version
from ansible_collections.gpufleet.compute.plugins.module_utils._system import find_container, run_command, wait_until

STATES = {
    "running": "echo true",
    "stopped": "echo false",
    "none": "echo 'Error: no such container' >&2; exit 125",
    "down": "echo 'dial unix docker.sock: connect: no such file or directory' >&2; exit 1",
}


@pytest.fixture
def engines(tmp_path, monkeypatch):
    """Stand-ins, of which `exec` runs its command here unless it is given another."""
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin")

    def install(docker, podman, command='shift 4; "$@"'):
        for name, state in (("docker", docker), ("podman", podman)):
            inside = command if state == "running" else "exit 125"
            (tmp_path / name).write_text(f'#!/bin/sh\nif [ "$1" = exec ]; then {inside}; else {STATES[state]}; fi\n')
            (tmp_path / name).chmod(0o755)

    return install


@pytest.mark.parametrize("docker", ["stopped", "none", "down"])
def test_the_engine_in_which_it_runs_is_chosen(engines, docker):
    engines(docker, "running")
    assert find_container(run_command, "nova_compute").engine.endswith("/podman")


def test_an_engine_that_is_down_is_not_taken_for_one_without_the_container(engines):
    engines("none", "none")
    assert find_container(run_command, "nova_compute") is None
    engines("down", "none")
    with pytest.raises(GpuError, match="docker does not say whether nova_compute runs"):
        find_container(run_command, "nova_compute")


@pytest.mark.parametrize(
    ("podman", "state"),
    [("running", LibvirtState.ANSWERED), ("none", LibvirtState.ANSWERED), ("stopped", LibvirtState.UNREACHABLE)],
)
def test_the_hosts_libvirt_never_answers_for_a_stopped_container(engines, tmp_path, monkeypatch, podman, state):
    monkeypatch.setattr(domains.kolla, "_DEFAULT_FOLDER", tmp_path)
    (tmp_path / "nova-libvirt").mkdir()
    engines("none", podman)
    libvirt = domains.read_libvirt("test:///default", run_command)
    assert (libvirt.state, len(libvirt.domains)) == (state, int(state is LibvirtState.ANSWERED))


def contained():
    container = find_container(run_command, "nova_compute")
    return Installed(Launch(Service.COMPUTE), (), deployer="kolla", container=container)


def reader(text=""):
    return Reader(Service.COMPUTE, [Document("nova.conf", text)], 34)


def test_the_version_comes_from_the_container_also_on_stderr(engines):
    engines("running", "none", "printf 'A warning\\n31.1.0\\n' >&2")
    assert detect_version(run_command, [contained()]) == "31.1.0"


@pytest.mark.parametrize(
    ("command", "stale"),
    [("printf '[a]\\nb = c\\n'", False), ("printf '[pci]\\nalias = {}\\n'", True), ("exit 1", True)],
)
def test_kollas_container_is_stale_unless_its_copy_has_the_same_gpu_settings(engines, command, stale):
    engines("running", "none", command)
    assert is_stale(run_command, contained(), reader()) is stale


@pytest.mark.parametrize("change", ["file", "drop-in"])
def test_a_process_is_stale_once_a_file_changes_or_a_drop_in_goes(tmp_path, change):
    program, conf, folder = tmp_path / "nova-compute", tmp_path / "nova.conf", tmp_path / "nova.conf.d"
    program.write_text("echo started; read line\n")
    folder.mkdir()
    conf.touch()
    installed = Installed(Launch(Service.COMPUTE), (str(conf),), folders=(str(folder),))
    command = ["sh", str(program), f"--config-file={conf}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert not is_stale(run_command, installed, reader())

        def is_changed_later():
            path = conf if change == "file" else folder
            path.touch()
            return path.stat().st_ctime > start_time(process.pid) + 0.01

        assert wait_until(is_changed_later, 10)
        assert is_stale(run_command, installed, reader())
    assert not is_stale(run_command, installed, reader())


def test_a_mount_point_in_rhosos_folder_is_no_missed_restart_but_a_deleted_drop_in_is(tmp_path):
    program, folder = tmp_path / "nova-compute", tmp_path / "nova"
    conf, drop_in, mount_point = folder / "nova-blank.conf", folder / "25-nova.conf", folder / "ceph"
    program.write_text("echo started; read line\n")
    folder.mkdir()
    conf.touch()
    installed = Installed(Launch(Service.COMPUTE), (str(conf),), deployer="edpm", folders=(str(folder),))

    def repeat_until_later(change, moment):
        assert wait_until(lambda: change() or folder.stat().st_ctime > moment, 10)

    def make_mount_point():
        shutil.rmtree(mount_point, ignore_errors=True)
        mount_point.mkdir()

    def delete_drop_in():
        drop_in.touch()
        drop_in.unlink()

    command = ["sh", str(program), f"--config-file={conf}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        repeat_until_later(make_mount_point, start_time(process.pid) + 0.01)
        assert not is_stale(run_command, installed, reader())

        repeat_until_later(delete_drop_in, mount_point.stat().st_ctime + 0.2)
        assert is_stale(run_command, installed, reader())
