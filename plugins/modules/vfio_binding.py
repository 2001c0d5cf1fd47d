#!/usr/bin/python
# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: vfio_binding
short_description: Bind GPUs to vfio-pci by address, or give them back to the host
description:
  - Binds each card together with its audio, USB and UCSI functions. Identical cards that are not listed stay as they
    are. A card on a VFIO variant driver counts as bound.
  - Idle mdevs, MIG instances and VFs of the card are removed first, and MIG mode is turned off. A card that needs a
    reset for that stays on its driver, with a warning.
  - Another device in its IOMMU group is never rebound.
author: The gpufleet.compute contributors (!UNKNOWN)
version_added: 0.1.0
extends_documentation_fragment:
  - gpufleet.compute._attributes
  - gpufleet.compute._host
  - gpufleet.compute._host.changes
options:
  cards:
    description: The cards' PCI addresses.
    type: list
    elements: str
    required: true
  state:
    description: V(present) binds them to C(vfio-pci). V(absent) lets the kernel choose their driver again.
    type: str
    choices: [present, absent]
    default: present
"""

EXAMPLES = r"""
- name: Prepare two cards for passthrough
  gpufleet.compute.vfio_binding:
    cards: ["0000:04:00.0", "0000:05:00.0"]
"""

RETURN = r"""
steps:
  description: What was done, or would be done in check mode.
  returned: success
  type: list
  elements: str
  sample: ["bind 0000:04:00.0 to vfio-pci"]
facts:
  description: What M(gpufleet.compute.gpu_facts) finds afterwards.
  returned: success
  type: dict
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._cards.requests.cards import binding_work
from ..module_utils._host.module import HOST_ARGUMENTS, change_cards
from ..module_utils._module import run_module

ARGUMENTS = {
    "cards": {"type": "list", "elements": "str", "required": True},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    **HOST_ARGUMENTS,
}


def bind(module: AnsibleModule) -> dict[str, Any]:
    cards, to_vfio = module.params["cards"], module.params["state"] == "present"
    return change_cards(module, lambda facts: (binding_work(facts, cards, to_vfio), ()))


def main() -> None:
    run_module(AnsibleModule(ARGUMENTS, supports_check_mode=True), bind)


if __name__ == "__main__":
    main()
