"""Runs in a sandbox whose /etc is that of the unpacked packages, and prints what it finds as JSON.

The units' real init scripts start programs that only say how they were called.
"""

import configparser
import json
import subprocess
import sys
from pathlib import Path

from nova.api.openstack import wsgi_app
from oslo_config import cfg

from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import MdevSection, NovaChange, Service
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.host import Host, Selection
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.writer import Writer
from ansible_collections.gpufleet.compute.plugins.module_utils._system import Completed


class Systemd:
    """Answers `systemctl show` from the packages' unit files."""

    def __init__(self, root):
        self.units, self.processes = {}, {}
        for path in root.glob("**/systemd/system/*.service"):
            unit = configparser.ConfigParser(strict=False, interpolation=None)
            unit.read(path)
            self.units[path.stem] = unit["Service"]

    def start(self, name):
        """Returns the program's arguments."""
        command = self.units[name]["ExecStart"].split()
        self.processes[name] = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        return json.loads(self.processes[name].stdout.readline())

    def __call__(self, argv, timeout=60):
        return Completed(0, "\n".join(map(self._show, self.units)) if argv[1] == "show" else "", "")

    def _show(self, name):
        unit, pid = self.units[name], self.processes[name].pid if name in self.processes else 0
        return (
            f"Id={name}.service\nLoadState=loaded\nActiveState={'active' if pid else 'inactive'}\nMainPID={pid}\n"
            f"ExecStart={{ path=x ; argv[]={unit['ExecStart']} ; ignore_errors=no }}\n"
            f"User={unit['User']}\nWorkingDirectory={unit['WorkingDirectory']}\n"
        )


def files_read_by_oslo(unit, argv):
    """Each file names itself in `marks`, whose values add up in the order of reading."""
    conf, project = cfg.ConfigOpts(), unit.partition("-")[0]
    conf.register_opt(cfg.MultiStrOpt("marks"))
    conf.register_cli_opt(cfg.StrOpt("log-file"))
    if "uwsgi" in argv[0]:
        files = (
            [name for name in wsgi_app._get_config_files({}) if name.endswith(".conf")] if project == "nova" else None
        )
        conf([], project=project, prog="uwsgi", default_config_files=files)
    else:
        conf(argv[1:], project=project, prog=unit)
    return conf.marks


def discover(systemd, version):
    def found():
        host = Host(systemd, Selection(tuple(Service), version=version))
        return {each.installed.unit_name: [each.installed.deployer, each.installed.files] for each in host.instances}

    stopped = found()
    started = {name: systemd.start(name) for name in systemd.units}
    read = {name: files_read_by_oslo(name, argv) for name, argv in started.items()}
    return {"stopped": stopped, "running": found(), "read": read}


def edit(systemd, version, fields):
    sections = [MdevSection(name, tuple(addresses), mdev_class) for name, addresses, mdev_class in fields["mdev_types"]]
    fields = fields | {"mdev_types": sections}
    change = NovaChange(**{name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()})
    writer = Writer(systemd, Selection(tuple(Service), version=version), Path("/tmp/state.json"), restart=False)
    writer.apply(change)
    texts = {str(path): path.read_text() for path in Path("/etc").glob("*/*.conf")}
    changes_again = writer.apply(change)["changed"]
    writer.roll_back()
    return {"texts": texts, "changes_again": changes_again}


if __name__ == "__main__":
    job, root, *arguments = json.loads(sys.argv[1])
    print(json.dumps({"discover": discover, "edit": edit}[job](Systemd(Path(root)), *arguments)))
