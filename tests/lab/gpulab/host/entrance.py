"""The two scripts through which commands get into a host."""

import shlex

from gpulab.folder import STARTUP, HostFolder

ENVIRONMENT = {
    "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "HOME": "/root",
    "USER": "root",
    "LOGNAME": "root",
    "LANG": "C.UTF-8",
}

# While a file of this name is in a host's folder, ssh does not reach the host.
POWERED_OFF = "powered-off"

# The check is made from inside, so it also holds when the PID has since gone to another process.
_ENTER = """#!/bin/sh
# Runs its arguments in a simulated host. Like ssh, exits 255 if the host cannot be reached.
down() {{ echo "This simulated host is down." >&2; exit 255; }}
[ -e /proc/{pid}/root/sys/kernel/gpulab ] || down
exec nsenter --target {pid} --mount --uts --ipc --pid --root --wd env -i {environment} /bin/sh -c '
  read -r identity </sys/kernel/gpulab && [ "$identity" = {identity} ] || exit 255
  cd && exec "$@"' sh "$@"
"""

_SSH = f"""#!/bin/sh
# Stands in for ssh under Ansible, whose last argument is the command. There is no master connection to control.
for argument; do [ "$argument" != -O ] || exit 255; done
[ ! -e "${{0%/*}}/{POWERED_OFF}" ] || {{ echo "This simulated host is powered off." >&2; exit 255; }}
exec "${{0%/*}}/enter" /bin/sh -c "$argument"
"""


def write(folder: HostFolder, pid: int, identity: str) -> None:
    environment = shlex.join(f"{name}={value}" for name, value in {**ENVIRONMENT, "PYTHONPATH": STARTUP}.items())
    scripts = {folder.enter: _ENTER.format(pid=pid, identity=identity, environment=environment), folder.ssh: _SSH}
    for path, text in scripts.items():
        path.write_text(text)
        path.chmod(0o755)
