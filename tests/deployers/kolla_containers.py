"""Kolla's containers on the lab's hosts, which have no container engine.

A container is the copy of its settings that it made as it started. The lab's Nova runs on the GPU part of that copy.
As a program, this file stands for `kolla-ansible` or `kayobe`: the real one renders, and what has changed restarts.
"""

import json
import sys
from pathlib import Path

from deployers.kayobe import RELEASES, Kayobe
from deployers.kolla_ansible import KollaAnsible
from deployers.lab_nova import run_nova_on

from gpulab import Site

NODE_CONFIG_DIRECTORY = "/srv/kolla"
# It answers `container inspect --format FORMAT NAME` and `exec --user root NAME COMMAND`.
_ENGINE = """#!/bin/bash
if [ "$1" = exec ]; then container=/run/containers/$4; else container=/run/containers/$5; fi
[ -d "$container" ] || { echo "Error: no such container" >&2; exit 1; }
case "$1 $4 $5" in
container*Running*) echo true ;;
container*Mounts*) cat "$container/mounts" ;;
exec*cat) cat "$container/settings" ;;
exec*) exec "${@:5}" ;;
esac
"""


def install_engine(site):
    for name, host in site.hosts.items():
        # First in PATH, because the hosts also see a client that this machine may have.
        host.write("/usr/local/sbin/docker", _ENGINE)
        host.run("chmod +x /usr/local/sbin/docker")
        if site.spec.hosts[name].compute:
            _start_container(host, "nova-libvirt", "")


def restart_containers(site, kolla):
    for name, host in site.hosts.items():
        rendered = kolla.rendered(name)
        for program, text in rendered.items():
            host.write(f"{NODE_CONFIG_DIRECTORY}/{program}/{kolla.file_of(name, program).name}", text)
            _start_container(host, program, text)
        # The lab has one conductor, and it is the one that builds the scheduler's requests.
        if "nova-super-conductor" in rendered:
            rendered["nova-conductor"] = rendered.pop("nova-super-conductor")
        run_nova_on(site, name, rendered)


def _start_container(host, program, text):
    container = program.replace("-", "_")
    host.write(f"/etc/systemd/system/kolla-{container}-container.service", "[Service]\nExecStart=/bin/true\n")
    mount = {"Source": f"{NODE_CONFIG_DIRECTORY}/{program}", "Destination": "/var/lib/kolla/config_files"}
    host.write(f"/run/containers/{container}/mounts", json.dumps([mount]))
    host.write(f"/run/containers/{container}/settings", text)


def write_program(path, site, kolla):
    """Each call is noted in the file `calls` beside it."""
    tests = Path(__file__).parents[1]
    path.parent.mkdir(exist_ok=True)
    path.write_text(
        f'#!/bin/sh\necho "$*" >>{path.with_name("calls")}\n'
        f'PYTHONPATH={tests} exec {sys.executable} -m {__name__} {path.name} {site.folder.path} {kolla.folder} "$@"\n'
    )
    path.chmod(0o755)


def main(program, site_folder, kolla_folder, *arguments):
    kolla = KollaAnsible(Path(kolla_folder))
    deployer = Kayobe(max(RELEASES), kolla) if program == "kayobe" else kolla
    print(deployer.reconfigure(*arguments).stdout)
    restart_containers(Site(site_folder), kolla)


if __name__ == "__main__":
    main(*sys.argv[1:])
