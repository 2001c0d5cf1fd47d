"""A host's PID 1, started in fresh namespaces. When it ends, the host's processes and mounts end with it."""

import os
import socket
import sys
import traceback
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NoReturn

from gpulab import control, spec
from gpulab.cloud import packages
from gpulab.cloud.endpoints import Endpoints
from gpulab.errors import LabError
from gpulab.folder import CLOUD_INSIDE, SOURCE_ROOT, SiteFolder
from gpulab.host import boot_files, entrance, files, libvirt_clients
from gpulab.host.journalctl import journalctl
from gpulab.host.power import Power
from gpulab.host.rootfs import RootFilesystem
from gpulab.host.systemctl import systemctl
from gpulab.host.systemd import ServiceManager
from gpulab.kernel import filesystem
from gpulab.kernel.boot import boot
from gpulab.kernel.server import Kernel
from gpulab.waiting import wait_for


def main(directory: str, name: str) -> None:
    if os.getpid() != 1:
        raise LabError("A host starts only in namespaces of its own. Use `python -m gpulab up`.")
    os.umask(0o022)
    site_folder = SiteFolder(Path(directory))
    folder = site_folder.host(name)
    site = spec.parse(spec.read(site_folder.site_file))
    host = site.hosts[name]
    identity = uuid.uuid4().hex
    # /proc is still the machine's, so this is the PID by which others know this process.
    entrance.write(folder, int(Path("/proc/self").resolve().name), identity)
    socket.sethostname(host.short_hostname)

    rootfs = RootFilesystem(folder.scratch)
    rootfs.build()
    kernel_pid = os.fork()
    if kernel_pid == 0:
        _run_kernel(host, identity, site_folder, rootfs)
    wait_for(lambda: _is_mounted(rootfs.virtual, kernel_pid), "the imitation of /sys", interval=0.005)
    rootfs.attach_virtual_files()
    rootfs.share_programs([SOURCE_ROOT, Path(sys.prefix), site.nova_python.parent.parent])
    rootfs.share(folder.path, control.INSIDE)
    rootfs.share(folder.logs, Path("/var/log"))
    contents = [*files.base_files(host), *boot_files.initial(host)]
    services = []
    if site.cloud:
        rootfs.share(site_folder.cloud, CLOUD_INSIDE)
        endpoints = Endpoints.load(site_folder)
        contents += packages.files(site, host, endpoints)
        services = list(packages.services(site, host, endpoints))
    contents += [files.HostFile(path, text) for path, text in host.files.items()]

    rootfs.enter()
    if Path("/sys/kernel/gpulab").read_text().strip() != identity:
        raise LabError("/sys is not the imitation, so nothing may run here.")
    libvirt_clients.install(host)
    files.install(contents)
    manager = ServiceManager(packages.warm_programs(site, services))
    operations = manager.operations() | Power(manager).operations()
    commands: dict[str, Callable[..., object]] = {"systemctl": partial(systemctl, operations), "journalctl": journalctl}
    control.serve(control.INSIDE / control.SYSTEMD, {**operations, **commands})
    manager.reap_until_exit_of(kernel_pid)


def _run_kernel(host: spec.HostSpec, identity: str, site: SiteFolder, rootfs: RootFilesystem) -> NoReturn:
    """Stay outside the host's root: a FUSE server that reads its own files deadlocks, and libc does read /sys."""
    try:
        kernel = Kernel(boot(host), identity, rootfs.root / "dev")
        control.serve(site.host(host.name).path / control.KERNEL, kernel.operations())
        if site.cloud.exists():
            (site.cloud / control.PEERS).mkdir(exist_ok=True)
            control.serve(site.cloud / control.PEERS / host.hostname, kernel.operations_for_peers())
        filesystem.serve(kernel, rootfs.virtual)
    except Exception:
        traceback.print_exc()
    os._exit(1)


def _is_mounted(path: Path, server_pid: int) -> bool:
    if os.waitpid(server_pid, os.WNOHANG)[0]:
        raise LabError("Cannot mount the imitation of /sys. The lab needs /dev/fuse and libfuse3.")
    return path.is_mount()


if __name__ == "__main__":
    main(*sys.argv[1:])
