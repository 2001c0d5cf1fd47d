#!/usr/bin/python
# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: mdev
short_description: Create and remove mediated devices on GPUs
description:
  - Creates vGPUs on a card or on its VFs, or removes idle ones together with their C(mdevctl) definitions.
  - mdevs that are not named stay.
author: The gpufleet.compute contributors (!UNKNOWN)
version_added: 0.1.0
extends_documentation_fragment:
  - gpufleet.compute._attributes
  - gpufleet.compute._host
  - gpufleet.compute._host.changes
options:
  mdevs:
    description: The mdevs. Removals are made first.
    type: list
    elements: dict
    required: true
    suboptions:
      parent:
        description:
          - The address of the card or VF. Required to create.
          - To remove, the address of a card also stands for its VFs.
        type: str
      type:
        description: An id such as V(nvidia-471), or a name such as V(A100-10C). Required to create.
        type: str
      uuid:
        description: By default an mdev of that type on the parent is adopted, and a new one gets a stable UUID.
        type: str
      count:
        description: How many the parent has at least, where no O(mdevs[].uuid) is given. One by default.
        type: int
      state:
        description: V(absent) removes every mdev that matches all of the parent, type and UUID that are given.
        type: str
        choices: [present, absent]
        default: present
"""

EXAMPLES = r"""
- name: Replace the idle T4-8Q of a card with four T4-4Q
  gpufleet.compute.mdev:
    mdevs:
      - parent: "0000:af:00.0"
        type: T4-8Q
        state: absent
      - parent: "0000:af:00.0"
        type: T4-4Q
        count: 4
"""

RETURN = r"""
steps:
  description: What was done, or would be done in check mode.
  returned: success
  type: list
  elements: str
  sample: ["create nvidia-232 on 0000:af:00.0 as 6f1c7a52-0d0e-5b8e-9c43-7d0c1f5a2e90"]
facts:
  description: What M(gpufleet.compute.gpu_facts) finds afterwards.
  returned: success
  type: dict
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._cards.requests.vgpus import mdev_work
from ..module_utils._host.module import HOST_ARGUMENTS, change_cards
from ..module_utils._module import run_module

ARGUMENTS = {
    "mdevs": {
        "type": "list",
        "elements": "dict",
        "required": True,
        "options": {
            "parent": {"type": "str"},
            "type": {"type": "str"},
            "uuid": {"type": "str"},
            "count": {"type": "int"},
            "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
        },
        "mutually_exclusive": [("uuid", "count")],
        "required_if": [("state", "present", ("parent", "type")), ("state", "absent", ("parent", "uuid"), True)],
    },
    **HOST_ARGUMENTS,
}


def set_mdevs(module: AnsibleModule) -> dict[str, Any]:
    return change_cards(module, lambda facts: (mdev_work(facts, module.params["mdevs"]), ()))


def main() -> None:
    run_module(AnsibleModule(ARGUMENTS, supports_check_mode=True), set_mdevs)


if __name__ == "__main__":
    main()
