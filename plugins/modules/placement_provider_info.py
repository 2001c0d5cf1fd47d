#!/usr/bin/python
# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: placement_provider_info
short_description: Read resource providers from Placement
description:
  - Reads providers with their inventories, use, traits and allocations, in bulk.
notes:
  - Placement's bulk answer gives only the total less what is reserved. It is taken as the total for an mdev provider
    with room for exactly one, where Nova undoes any reservation. Every other provider is asked for its inventory.
author: The gpufleet.compute contributors (!UNKNOWN)
version_added: 0.1.0
extends_documentation_fragment:
  - gpufleet.compute._attributes.read_only
  - gpufleet.compute._cloud
options:
  trees:
    description: Read only the trees of these root providers, by name or UUID. An unknown root is an error.
    type: list
    elements: str
  names:
    description: Read only the providers with these names. Those that do not exist are left out.
    type: list
    elements: str
"""

EXAMPLES = r"""
- name: Read the providers of one host
  gpufleet.compute.placement_provider_info:
    cloud: production
    trees: [gpu1.example.org]
  register: placement
"""

RETURN = r"""
providers:
  description: The providers, in order of name.
  returned: success
  type: list
  elements: dict
  contains:
    uuid:
      description: The provider's UUID.
      type: str
    name:
      description: The provider's name.
      type: str
      sample: gpu1_pci_0000_41_00_4
    root_uuid:
      description: The UUID of its tree's root.
      type: str
    parent_uuid:
      description: The UUID of its parent, or null for a root.
      type: str
    inventories:
      description: C(total), C(reserved) and C(used) by resource class. A fence that is an allocation counts as used.
      type: dict
      sample: {VGPU: {total: 4, reserved: 0, used: 1}}
    traits:
      description: Its traits.
      type: list
      elements: str
    allocations:
      description: The amounts that each consumer holds, by the consumer's UUID. Not read for roots.
      type: dict
    fenced:
      description: Whether M(gpufleet.compute.placement_provider) has fenced it.
      type: bool
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._cloud.call import CLOUD_ARGUMENTS, Call, run_cloud_module
from ..module_utils._cloud.placement import read_providers

ARGUMENTS = {
    **CLOUD_ARGUMENTS,
    "trees": {"type": "list", "elements": "str"},
    "names": {"type": "list", "elements": "str"},
}


def work(call: Call) -> dict[str, Any]:
    providers = read_providers(call.connect().placement, call.params["trees"], call.params["names"])
    return {"changed": False, "providers": providers}


def main() -> None:
    run_cloud_module(AnsibleModule(ARGUMENTS, supports_check_mode=True), work)


if __name__ == "__main__":
    main()
