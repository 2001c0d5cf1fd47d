#!/usr/bin/python
# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: sriov_vfs
short_description: Turn the SR-IOV virtual functions of GPUs on or off
description:
  - Uses C(sriov-manage) on NVIDIA's driver and C(sriov_numvfs) on any other, then waits until the VFs are there.
  - Changing the count removes the VFs that are there, with their idle mdevs.
author: The gpufleet.compute contributors (!UNKNOWN)
version_added: 0.1.0
extends_documentation_fragment:
  - gpufleet.compute._attributes
  - gpufleet.compute._host
  - gpufleet.compute._host.changes
options:
  cards:
    description: The cards.
    type: list
    elements: dict
    required: true
    suboptions:
      address:
        description: The card's PCI address.
        type: str
        required: true
      count:
        description: How many VFs it has afterwards. All by default. NVIDIA's driver takes only all or V(0).
        type: int
"""

EXAMPLES = r"""
- name: Turn on the VFs of one card, and turn off those of another
  gpufleet.compute.sriov_vfs:
    cards:
      - address: "0000:41:00.0"
      - address: "0000:a1:00.0"
        count: 0
"""

RETURN = r"""
steps:
  description: What was done, or would be done in check mode.
  returned: success
  type: list
  elements: str
  sample: ["turn on 16 VFs of 0000:41:00.0"]
facts:
  description: What M(gpufleet.compute.gpu_facts) finds afterwards.
  returned: success
  type: dict
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._cards.requests.cards import vfs_work
from ..module_utils._host.module import HOST_ARGUMENTS, change_cards
from ..module_utils._module import run_module

CARD = {"address": {"type": "str", "required": True}, "count": {"type": "int"}}
ARGUMENTS = {"cards": {"type": "list", "elements": "dict", "required": True, "options": CARD}, **HOST_ARGUMENTS}


def set_vfs(module: AnsibleModule) -> dict[str, Any]:
    return change_cards(module, lambda facts: (vfs_work(facts, module.params["cards"]), ()))


def main() -> None:
    run_module(AnsibleModule(ARGUMENTS, supports_check_mode=True), set_vfs)


if __name__ == "__main__":
    main()
