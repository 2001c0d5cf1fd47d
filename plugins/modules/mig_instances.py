#!/usr/bin/python
# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: mig_instances
short_description: Set the MIG mode and GPU instances of NVIDIA cards
description:
  - Turns MIG mode on, then the VFs, and creates the instances at places where they all fit.
  - Idle vGPUs that the instances cannot back are removed. Where a profile has too many instances, or the new ones fit
    only in another arrangement, instances are made anew together with their vGPUs.
  - A card that changes its mode only after a reset is left waiting, with a warning.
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
      instances:
        description:
          - One entry for each instance, as a profile such as V(2g.10gb) or as the type that it backs, V(A100-2-10C).
          - An empty list turns MIG mode off.
        type: list
        elements: str
        required: true
"""

EXAMPLES = r"""
- name: Cut an A100 in four
  gpufleet.compute.mig_instances:
    cards:
      - address: "0000:41:00.0"
        instances: [1g.5gb, 1g.5gb, 2g.10gb, 3g.20gb]
"""

RETURN = r"""
steps:
  description: What was done, or would be done in check mode.
  returned: success
  type: list
  elements: str
  sample: ["turn on MIG mode for 0000:41:00.0"]
facts:
  description: What M(gpufleet.compute.gpu_facts) finds afterwards.
  returned: success
  type: dict
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._cards.requests.cards import mig_work
from ..module_utils._host.module import HOST_ARGUMENTS, change_cards
from ..module_utils._module import run_module

CARD = {
    "address": {"type": "str", "required": True},
    "instances": {"type": "list", "elements": "str", "required": True},
}
ARGUMENTS = {"cards": {"type": "list", "elements": "dict", "required": True, "options": CARD}, **HOST_ARGUMENTS}


def set_instances(module: AnsibleModule) -> dict[str, Any]:
    return change_cards(module, lambda facts: (mig_work(facts, module.params["cards"]), ()))


def main() -> None:
    run_module(AnsibleModule(ARGUMENTS, supports_check_mode=True), set_instances)


if __name__ == "__main__":
    main()
