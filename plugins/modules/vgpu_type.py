#!/usr/bin/python
# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: vgpu_type
short_description: Set and clear vGPU types on VFs that use vendor-specific VFIO
description:
  - Newer NVIDIA drivers make no mdevs. A VF is given a type through C(current_vgpu_type), and is then passed through.
  - Names are resolved through C(nvidia-smi), so they work on a full card too. VFs that are not named stay as they are.
author: The gpufleet.compute contributors (!UNKNOWN)
version_added: 0.1.0
extends_documentation_fragment:
  - gpufleet.compute._attributes
  - gpufleet.compute._host
  - gpufleet.compute._host.changes
options:
  vfs:
    description: The VFs. Types are cleared before any is set.
    type: list
    elements: dict
    required: true
    suboptions:
      address:
        description: The VF's PCI address.
        type: str
        required: true
      type:
        description: An id such as V(nvidia-946), or a name such as V(RTX6000-Ada-8Q). Required for V(present).
        type: str
      state:
        description: V(absent) clears the VF's type.
        type: str
        choices: [present, absent]
        default: present
"""

EXAMPLES = r"""
- name: Move a vGPU to another VF
  gpufleet.compute.vgpu_type:
    vfs:
      - address: "0000:d5:00.4"
        state: absent
      - address: "0000:d5:00.5"
        type: RTX6000-Ada-8Q
"""

RETURN = r"""
steps:
  description: What was done, or would be done in check mode.
  returned: success
  type: list
  elements: str
  sample: ["create nvidia-946 on 0000:d5:00.5"]
facts:
  description: What M(gpufleet.compute.gpu_facts) finds afterwards.
  returned: success
  type: dict
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._cards.requests.vgpus import vendor_work
from ..module_utils._host.module import HOST_ARGUMENTS, change_cards
from ..module_utils._module import run_module

ARGUMENTS = {
    "vfs": {
        "type": "list",
        "elements": "dict",
        "required": True,
        "options": {
            "address": {"type": "str", "required": True},
            "type": {"type": "str"},
            "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
        },
        "required_if": [("state", "present", ("type",))],
    },
    **HOST_ARGUMENTS,
}


def set_types(module: AnsibleModule) -> dict[str, Any]:
    return change_cards(module, lambda facts: (vendor_work(facts, module.params["vfs"]), ()))


def main() -> None:
    run_module(AnsibleModule(ARGUMENTS, supports_check_mode=True), set_types)


if __name__ == "__main__":
    main()
