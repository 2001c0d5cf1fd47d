"""A real libvirtd on this machine, which keeps all its files in folders of its own."""

import contextlib
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from gpulab.errors import LabError
from gpulab.guest.real import RealGuests
from gpulab.waiting import wait_for

# Its guests end with it, because they are in its PID namespace.
_WITH_OWN_PROCESSES = ("unshare", "--pid", "--fork", "--kill-child", "--mount-proc")
# As root, it would use /etc/libvirt and /var/lib/libvirt.
_AS_ANOTHER_USER = ("unshare", "--user", "--map-user=nobody", "--map-group=nogroup")
# libvirtd waits for its QEMU processes to be reaped, which is the job of process 1.
_UNDER_A_SHELL = ("sh", "-c", "libvirtd & wait $!")


@contextlib.contextmanager
def serving(guests: RealGuests) -> Iterator[None]:
    with tempfile.TemporaryDirectory(prefix="gpulab-libvirt-") as home:
        settings = Path(home, ".config/libvirt")
        settings.mkdir(parents=True)
        (settings / "libvirtd.conf").write_text(f'unix_sock_dir = "{guests.folder}"\nkeepalive_interval = -1\n')
        (settings / "qemu.conf").write_text('stdio_handler = "file"\nmax_core = 0\n')
        environment = {"HOME": home, "PATH": "/usr/sbin:/usr/bin"}
        with subprocess.Popen([*_WITH_OWN_PROCESSES, *_AS_ANOTHER_USER, *_UNDER_A_SHELL], env=environment) as daemon:

            def listens() -> bool:
                if daemon.poll() is not None:
                    raise LabError(f"libvirtd exited {daemon.returncode}.")
                return guests.libvirt_socket.exists()

            try:
                wait_for(listens, "libvirtd to listen")
                yield
            finally:
                daemon.kill()
