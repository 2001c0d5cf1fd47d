#!/usr/bin/python
# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: placement_provider
short_description: Manage resource classes, traits and providers in Placement
description:
  - Creates, awaits, fences and deletes providers, and never takes one from a server that has it allocated.
  - One call works in this order. Resource classes and traits come first, then the providers that are V(draining),
    V(fenced), V(absent), V(present), V(reported) and V(unfenced). What can be known to fail is refused before the
    first write.
  - A write that meets another is tried again on a new reading of the provider.
notes:
  - Nova resets the inventory of its own providers, and the traits of those for PCI devices. Use V(reported) for them.
  - The fence of a PCI provider reserves everything, and is marked by the aggregate
    C(0f6d5c0e-2b87-4c0b-8a57-000000000000). It ends when Nova changes that provider's total or class.
  - The fence of any other provider is an allocation of everything to the project C(gpufleet.compute). Lift it before
    Nova changes the provider's class or finds it empty, since Placement keeps what is allocated and Nova's update of
    the host then fails.
  - nova-compute caches its providers, for five minutes by default. While one of those is deleted, it can fail boots and
    deletions. Delete inside a M(gpufleet.compute.nova_service_pause), and send nova-compute a SIGHUP before you resume.
    On native threads, the default from Nova 34, it survives that only with oslo.service 4.9 or later. Else restart it.
author: The gpufleet.compute contributors (!UNKNOWN)
version_added: 0.1.0
extends_documentation_fragment:
  - gpufleet.compute._attributes
  - gpufleet.compute._cloud
options:
  resource_classes:
    description: Resource classes that must exist. Custom ones are created, as are those of V(present) providers.
    type: list
    elements: str
    default: []
  traits:
    description: Traits that must exist. Custom ones are created, as are those in O(providers[].traits).
    type: list
    elements: str
    default: []
  providers:
    description: The providers to manage. Others are left alone.
    type: list
    elements: dict
    default: []
    suboptions:
      name:
        description: The provider's name.
        type: str
        required: true
      parent:
        description:
          - The name or UUID of its parent. Without it, a new V(present) provider is a root.
          - For V(reported), it confines the polling to that tree.
        type: str
      state:
        description: What the provider should be.
        type: str
        default: present
        choices:
          present: Create it, and set its inventories and traits.
          reported: >-
            Wait until Nova reports it with exactly the given classes and totals. Then set its traits, or for a PCI
            provider wait for them too, and lift its fence. Check mode does not wait.
          fenced: >-
            Keep the scheduler off it, or fail naming the servers that use it. Either all providers are fenced or none.
            One that does not exist, or a PCI provider that someone else has reserved whole, is left as it is.
          draining: >-
            Fence what its servers leave free. A PCI provider stays closed when they go. On any other, what a server
            gives up is free until the next call.
          unfenced: Lift the fence that this module placed, and no other reservation.
          absent: Delete it, or fail naming the servers that use it. A root or a provider with children is refused.
      inventories:
        description:
          - By resource class, a total or a mapping of C(total) and C(reserved).
          - V(present) keeps other classes, and other fields such as C(max_unit).
        type: dict
      traits:
        description: Traits to add. Others are kept.
        type: list
        elements: str
      remove_traits:
        description: Traits to remove.
        type: list
        elements: str
  temporary:
    description:
      - Marks new fences as temporary, and makes V(unfenced) lift only such fences. A play can then clear up after a
        run that was killed, and leave the fences that are meant to last.
      - V(fenced) without it makes a temporary fence last. A PCI provider takes no temporary fence.
    type: bool
    default: false
  timeout:
    description: Seconds to wait for all V(reported) providers together.
    type: float
    default: 120
"""

EXAMPLES = r"""
- name: Keep new servers off a card before changing it
  gpufleet.compute.placement_provider:
    cloud: production
    providers:
      - name: gpu1.example.org_pci_0000_41_00_0
        state: fenced

- name: Wait for Nova to offer the card again, and retire a provider that it left behind
  gpufleet.compute.placement_provider:
    cloud: production
    providers:
      - name: gpu1.example.org_pci_0000_41_00_0
        parent: gpu1.example.org
        state: reported
        inventories:
          CUSTOM_GPU_T4_4Q: 4
        traits: [CUSTOM_TRAINING]
      - name: gpu1.example.org_pci_0000_81_00_0
        state: absent
"""

RETURN = r"""
created_resource_classes:
  description: The resource classes that were created.
  returned: success
  type: list
  elements: str
created_traits:
  description: The traits that were created.
  returned: success
  type: list
  elements: str
created:
  description: The providers that were created.
  returned: success
  type: list
  elements: str
updated:
  description: The providers whose inventories or traits were changed.
  returned: success
  type: list
  elements: str
fenced:
  description: The providers that were fenced.
  returned: success
  type: list
  elements: str
unfenced:
  description: The providers whose fence was lifted.
  returned: success
  type: list
  elements: str
deleted:
  description: The providers that were deleted.
  returned: success
  type: list
  elements: str
pending:
  description: In check mode, the V(reported) providers that a real run would wait for.
  returned: success
  type: list
  elements: str
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._cloud.call import CLOUD_ARGUMENTS, Call, run_cloud_module
from ..module_utils._cloud.provider_changes import ensure_providers
from ..module_utils._cloud.provider_spec import ProviderSpec

STATES = ["present", "reported", "fenced", "draining", "unfenced", "absent"]
PROVIDER = {
    "name": {"type": "str", "required": True},
    "parent": {"type": "str"},
    "state": {"type": "str", "default": "present", "choices": STATES},
    "inventories": {"type": "dict"},
    "traits": {"type": "list", "elements": "str"},
    "remove_traits": {"type": "list", "elements": "str"},
}
ARGUMENTS = {
    **CLOUD_ARGUMENTS,
    "resource_classes": {"type": "list", "elements": "str", "default": []},
    "traits": {"type": "list", "elements": "str", "default": []},
    "providers": {"type": "list", "elements": "dict", "default": [], "options": PROVIDER},
    "temporary": {"type": "bool", "default": False},
    "timeout": {"type": "float", "default": 120},
}


def work(call: Call) -> dict[str, Any]:
    cloud, params = call.connect(), call.params
    specs = [ProviderSpec.parse(entry) for entry in params["providers"]]
    return ensure_providers(
        cloud,
        specs,
        params["resource_classes"],
        params["traits"],
        params["timeout"],
        call.check_mode,
        temporary=params["temporary"],
    )


def main() -> None:
    run_cloud_module(AnsibleModule(ARGUMENTS, supports_check_mode=True), work)


if __name__ == "__main__":
    main()
