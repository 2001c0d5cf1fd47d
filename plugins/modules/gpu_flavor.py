#!/usr/bin/python
# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_flavor
short_description: Manage Nova flavors and their extra specs
description:
  - Creates flavors, sets extra specs and grants projects access, keeping the specs and access that are not named.
  - What can be known to fail is refused before the first write.
  - In check mode it asks Nova to validate the extra specs, with a request for a flavor that does not exist.
  - A new flavor whose extra specs Nova rejects is deleted again, so that it cannot boot servers without a GPU.
author: The gpufleet.compute contributors (!UNKNOWN)
version_added: 0.1.0
extends_documentation_fragment:
  - gpufleet.compute._attributes
  - gpufleet.compute._cloud
options:
  flavors:
    description: The flavors to manage. Others are left alone.
    type: list
    elements: dict
    required: true
    suboptions:
      name:
        description: The flavor's name.
        type: str
        required: true
      vcpus:
        description: Virtual CPUs. Needed to create the flavor.
        type: int
      ram:
        description: Memory in MiB. Needed to create the flavor.
        type: int
      disk:
        description: Root disk in GiB. Without it, a new flavor has 0.
        type: int
      extra_specs:
        description: Extra specs to set. Values become text, booleans in lower case.
        type: dict
      remove_extra_specs:
        description: Names of extra specs to remove.
        type: list
        elements: str
      projects:
        description:
          - Names or ids of the projects that may use the flavor, which is then private. Access is never removed.
          - An empty list makes the flavor public. Without the key, a new flavor is public and a private one stays so.
        type: list
        elements: str
      state:
        description: Whether the flavor should exist. Servers keep their own copy of a deleted flavor.
        type: str
        choices: [present, absent]
        default: present
  recreate:
    description:
      - Nova cannot change a flavor's size or visibility. If V(true), such a flavor is deleted and made anew, with the
        same id, other attributes, extra specs and access. If that fails, the old flavor is put back.
      - If V(false), such a difference is an error.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Offer a vGPU to everyone, and whole cards to one project
  gpufleet.compute.gpu_flavor:
    cloud: production
    flavors:
      - name: g1.a100-10c
        vcpus: 8
        ram: 32768
        disk: 40
        extra_specs:
          resources:CUSTOM_GPU_A100_10C: 1
      - name: g2.t4
        vcpus: 16
        ram: 65536
        disk: 40
        extra_specs:
          pci_passthrough:alias: t4:2
        projects: [research]
"""

RETURN = r"""
created:
  description: The flavors that were created.
  returned: success
  type: list
  elements: str
updated:
  description: The flavors whose extra specs or access were changed.
  returned: success
  type: list
  elements: str
recreated:
  description: The flavors that were deleted and made anew.
  returned: success
  type: list
  elements: str
deleted:
  description: The flavors that were deleted.
  returned: success
  type: list
  elements: str
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._cloud.call import CLOUD_ARGUMENTS, Call, run_cloud_module
from ..module_utils._cloud.flavors import ensure_flavors

FLAVOR = {
    "name": {"type": "str", "required": True},
    "vcpus": {"type": "int"},
    "ram": {"type": "int"},
    "disk": {"type": "int"},
    "extra_specs": {"type": "dict"},
    "remove_extra_specs": {"type": "list", "elements": "str"},
    "projects": {"type": "list", "elements": "str"},
    "state": {"type": "str", "default": "present", "choices": ["present", "absent"]},
}
ARGUMENTS = {
    **CLOUD_ARGUMENTS,
    "flavors": {"type": "list", "elements": "dict", "required": True, "options": FLAVOR},
    "recreate": {"type": "bool", "default": False},
}


def work(call: Call) -> dict[str, Any]:
    params = call.params
    return ensure_flavors(call.connect(), params["flavors"], params["recreate"], call.check_mode)


def main() -> None:
    run_cloud_module(AnsibleModule(ARGUMENTS, supports_check_mode=True), work)


if __name__ == "__main__":
    main()
