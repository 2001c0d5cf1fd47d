#!/usr/bin/python
# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _driver_check
short_description: Private to the roles
description:
  - Fails if a vGPU host driver would not work on this host after a reboot. It changes nothing.
  - It is no part of the collection's interface, and changes without notice.
author: The gpufleet.compute contributors (!UNKNOWN)
options:
  src:
    description: The driver, on the host. Without it, its vGPU types are not checked.
    type: path
  version:
    description: Its version.
    type: str
    required: true
  signing_key:
    description: As for M(gpufleet.compute.vgpu_host_driver).
    type: path
  signing_cert:
    description: As for M(gpufleet.compute.vgpu_host_driver).
    type: path
"""

EXAMPLES = r"""
- name: Use it through a role
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_maintain
"""

from pathlib import Path
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host import driver
from ..module_utils._host.probe import probe_without_libvirt
from ..module_utils._host.secure_boot import signing_key
from ..module_utils._module import run_module
from ..module_utils._system import run_command

ARGUMENTS = {
    "src": {"type": "path"},
    "version": {"type": "str", "required": True},
    "signing_key": {"type": "path", "no_log": False},
    "signing_cert": {"type": "path"},
}


def work(module: AnsibleModule) -> dict[str, Any]:
    params = module.params
    source = Path(params["src"]) if params["src"] else None
    key = signing_key(params["signing_key"], params["signing_cert"])
    for warning in driver.check(probe_without_libvirt(run_command), source, params["version"], key, run_command):
        module.warn(warning)
    return {"changed": False}


def main() -> None:
    run_module(AnsibleModule(ARGUMENTS, supports_check_mode=True), work)


if __name__ == "__main__":
    main()
