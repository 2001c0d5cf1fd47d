"""The key and the files with which ssh and Ansible reach the virtual machine."""

import base64
import socket

import yaml

from gpulab.vm.commands import run
from gpulab.vm.folder import VmFolder

HOST = "gpu1"


def prepare(folder: VmFolder) -> list[str]:
    """Write the files, and return the arguments with which QEMU lets them work."""
    port = _free_port()
    _write(folder, port)
    # systemd finds this in the firmware's tables, so the image holds no key that opens it.
    credential = f"io.systemd.credential.binary:ssh.authorized_keys.root={base64.b64encode(_make_key(folder)).decode()}"
    return [
        *("-netdev", f"user,id=net,restrict=on,hostfwd=tcp:127.0.0.1:{port}-:22"),
        *("-device", "virtio-net-pci,netdev=net,addr=10.0,romfile="),
        *("-smbios", f"type=11,value={credential}"),
    ]


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def _make_key(folder: VmFolder) -> bytes:
    """Return its public half."""
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "gpulab", "-f", folder.key)
    return folder.key.with_suffix(".pub").read_bytes()


def _write(folder: VmFolder, port: int) -> None:
    options = {
        "HostName": "127.0.0.1",
        "Port": port,
        "User": "root",
        "IdentityFile": f'"{folder.key}"',
        "IdentitiesOnly": "yes",
        "UserKnownHostsFile": f'"{folder.path}/known_hosts"',
        "StrictHostKeyChecking": "accept-new",
        "BatchMode": "yes",
        "LogLevel": "ERROR",
        # QEMU accepts a connection even while the machine is down, and then says nothing.
        "ConnectTimeout": 30,
        "ServerAliveInterval": 20,
        "ControlMaster": "auto",
        "ControlPath": f'"{folder.path}/ssh"',
        "ControlPersist": 600,
    }
    folder.ssh_config.write_text("".join(f"{name} {value}\n" for name, value in options.items()))
    variables = {
        "ansible_connection": "ansible.builtin.ssh",
        "ansible_ssh_common_args": f'-F "{folder.ssh_config}"',
        "ansible_ssh_timeout": 60,
        "ansible_port": port,
        "ansible_user": "root",
        "ansible_pipelining": True,
        "ansible_python_interpreter": "/usr/bin/python3",
        "gpu_report_dir": str(folder.report),
    }
    folder.inventory.write_text(yaml.safe_dump({"gpu_compute": {"hosts": {HOST: variables}}, "gpu_controllers": {}}))
