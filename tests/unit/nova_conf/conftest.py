"""systemd cannot run in a unit test, so a stand-in answers for it. The processes behind its units are real."""

import fnmatch
import os
import subprocess
import sys

import pytest

from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf import processes
from ansible_collections.gpufleet.compute.plugins.module_utils._system import Completed

# It starts as Nova does: it logs, works for a while, and then either dies or serves.
DAEMON = """
import pathlib, sys, time
text = pathlib.Path(sys.argv[2]).read_text(errors="replace")
print("INFO nova.service [-] Starting compute node", flush=True)
if "fatal" in text:
    sum(range(10**7))
    sys.exit("ERROR oslo_service.service nova.exception.PciInvalidAlias: no rabbit://nova:hunter2@mq/ for it")
reported = pathlib.Path(sys.argv[0] + ".reported")
if "report_in_placement = true" in text:
    reported.touch()
elif reported.exists():
    sys.exit("nova.exception.PlacementPciException: The [pci]report_in_placement is False but it was enabled before")
if "stuck" not in text:
    print("DEBUG nova.service [-] Join ServiceGroup membership for this service", flush=True)
while "stuck" in text:
    pass
time.sleep(600)
"""


class Systemd:
    def __init__(self, folder):
        self.folder = folder
        self.commands = {}
        self.processes = {}
        self.restarts = []

    def add(self, unit, *files, running=True, program=None):
        script = self.folder / (program or unit)
        script.write_text(DAEMON)
        flags = [word for file in files for word in ("--config-file", str(file))]
        self.commands[unit] = [sys.executable, str(script), *flags, f"--log-file={self.folder / unit}.log"]
        if running:
            self.start(unit)
            while "Starting" not in (self.folder / f"{unit}.log").read_text():
                assert self.processes[unit].poll() is None

    def start(self, unit):
        self.stop(unit)
        with (self.folder / f"{unit}.log").open("a") as log:
            self.processes[unit] = subprocess.Popen(self.commands[unit], stdout=log, stderr=log)

    def stop(self, unit):
        if process := self.processes.pop(unit, None):
            process.kill()
            process.wait()

    def __call__(self, argv, timeout=60):
        if argv[:2] == ["systemctl", "show"]:
            names = (name.removesuffix(".service") for name in argv[3:])
            units = (
                unit for name in names for unit in (fnmatch.filter(self.commands, name) if "*" in name else [name])
            )
            return Completed(0, "\n".join(map(self._show, units)), "")
        if argv[:2] == ["systemctl", "restart"]:
            self.restarts.append(argv[2])
            self.start(argv[2])
        return Completed(0, "", "")

    def _show(self, unit):
        if unit not in self.commands:
            return f"Id={unit}.service\nLoadState=not-found\n"
        pid = process.pid if (process := self.processes.get(unit)) and process.poll() is None else 0
        command = self.commands[unit]
        return (
            f"MainPID={pid}\nExecStart={{ path={command[0]} ; argv[]={' '.join(command)} ; ignore_errors=no }}\n"
            f"Id={unit}.service\nLoadState=loaded\nActiveState={'active' if pid else 'inactive'}\n"
        )


@pytest.fixture(autouse=True)
def own_processes(monkeypatch):
    """A lab site beside these tests has a nova-compute too."""

    every_process = processes.process_ids

    def children():
        parent = f"PPid:\t{os.getpid()}\n"
        return [pid for pid in every_process() if parent in "".join(processes.process_strings(pid, "status"))]

    monkeypatch.setattr(processes, "process_ids", children)


@pytest.fixture
def systemd(tmp_path, monkeypatch):
    folder = tmp_path / "bin"
    folder.mkdir()
    (folder / "systemctl").touch(mode=0o755)
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setenv("HOME", str(tmp_path))
    stand_in = Systemd(folder)
    yield stand_in
    for unit in list(stand_in.processes):
        stand_in.stop(unit)
