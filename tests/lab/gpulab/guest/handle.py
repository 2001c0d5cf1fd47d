"""What a test can do to a guest."""

import json
import shlex
import sys
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any
from xml.etree import ElementTree

from gpulab import control
from gpulab.guest.machine import ANY_GUEST, SETTINGS_FOLDER, Settings
from gpulab.handle import Host, hostdev_xml
from gpulab.host.files import script

_ENTER = "/usr/local/bin/enter-guest"
_SSH = """#!/bin/sh
for argument; do [ "$argument" != -O ] || exit 255; done
exec {command} /bin/sh -c "$argument"
"""


class Guest:
    """The guest of one domain, or without a name, every guest of the host that has no settings of its own."""

    def __init__(self, host: Host, domain: str = ANY_GUEST) -> None:
        self._host, self._domain = host, domain
        self._folder = host.folder.path / SETTINGS_FOLDER
        self._folder.mkdir(exist_ok=True)

    def configure(self, **settings: Any) -> None:
        """Takes the fields of Settings. Those left out return to their defaults."""
        (self._folder / f"{self._domain}.json").write_text(json.dumps(asdict(Settings(**settings))))
        if "agent" in settings:
            self._install("/usr/local/bin/virsh", "gpulab.guest.agent")

    def inventory_variables(self) -> dict[str, object]:
        """With these, Ansible reaches the guest as if over SSH."""
        self._install(_ENTER, "gpulab.guest.machine")
        ssh = self._folder / f"{self._domain}.ssh"
        ssh.write_text(_SSH.format(command=shlex.join([str(self._host.folder.enter), _ENTER, self._domain])))
        ssh.chmod(0o755)
        return {
            "ansible_ssh_executable": str(ssh),
            "ansible_ssh_args": "",
            "ansible_pipelining": True,
            "ansible_python_interpreter": "/usr/bin/python3",
        }

    def replace_devices(self, devices: Iterable[str]) -> None:
        """Restart the domain with other devices, behind Nova's back. Each is a PCI address or an mdev's UUID."""
        (xml,) = (domain.xml for domain in self._host.domains() if domain.name == self._domain)
        definition = ElementTree.fromstring(xml)
        (section,) = definition.iterfind("devices")
        section[:] = [element for element in section if element.tag != "hostdev"]
        section.extend([ElementTree.fromstring(hostdev_xml(device, managed=True)) for device in devices])
        self._host.stop_domain(self._domain)
        xml = ElementTree.tostring(definition, encoding="unicode")
        control.call(self._host.folder.path / control.KERNEL, "define_domain", xml=xml)
        self._host.start_domain(self._domain)

    def _install(self, path: str, module: str) -> None:
        self._host.write(path, script(path, f"{sys.executable} -I", module).text)
        self._host.run(["chmod", "755", path])
