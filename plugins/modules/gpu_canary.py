#!/usr/bin/python
# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_canary
short_description: Boot servers that print their GPUs to the console log, or delete them
description:
  - A canary has no network and no key. Its user data comes on a config drive, and prints the GPUs that it sees.
  - Canaries stay up, so that their domains can be read. Delete them with O(state=absent) in an C(always) section.
  - A server counts as a canary only if it is in the project of O(cloud), its name starts with C(gpufleet-canary-), and
    it has both the tag and the metadata key C(gpufleet-canary).
  - The R(gpufleet.compute.gpu_verify role,ansible_collections.gpufleet.compute.gpu_verify_role) chooses canaries that
    fit the free capacity, and judges them.
author: The gpufleet.compute contributors (!UNKNOWN)
version_added: 0.1.0
extends_documentation_fragment:
  - gpufleet.compute._attributes
  - gpufleet.compute._cloud
options:
  state:
    description: Both states delete the canaries that exist. V(booted) then boots new ones, so it always changes.
    type: str
    choices: [booted, absent]
    default: booted
  canaries:
    description: What to boot. Required with O(state=booted).
    type: list
    elements: dict
    suboptions:
      flavor:
        description: The id of a flavor.
        type: str
        required: true
      hypervisor:
        description: The C(hypervisor_hostname) of the host. The scheduler's filters still apply.
        type: str
        required: true
      zone:
        description: The availability zone of that host. It is needed where Nova has another C(default_schedule_zone).
        type: str
        version_added: 0.3.0
  image:
    description: The id of a Linux image that runs user data. It needs no GPU driver. Required with O(state=booted).
    type: str
  timeout:
    description: Seconds to wait for each canary to be scheduled, for all to report, and for each to be deleted.
    type: float
    default: 600
notes:
  - Booting needs Nova from Train on.
"""

EXAMPLES = r"""
- name: Read the flavors
  gpufleet.compute.gpu_cloud_info:
    cloud: production
    gather: [flavors]
  register: seen

- name: Try one of them on one host
  block:
    - name: Boot a canary
      gpufleet.compute.gpu_canary:
        cloud: production
        image: 6c0b1a52-7f3e-4d0a-9b1c-5e2f8a4d7c90
        canaries:
          - flavor: "{{ (seen.cloud_facts.flavors | selectattr('name', '==', 'g1.t4-4q') | first).id }}"
            hypervisor: gpu1.example.org
      register: booted
  always:
    - name: Delete it
      gpufleet.compute.gpu_canary:
        cloud: production
        state: absent
"""

RETURN = r"""
canaries:
  description: One entry for each of O(canaries). One that did not boot does not fail the module.
  returned: success
  type: list
  elements: dict
  contains:
    flavor:
      description: As given.
      type: str
    hypervisor:
      description: As given.
      type: str
    server:
      description: The server as M(gpufleet.compute.gpu_cloud_info) returns it, or null if none was created.
      type: dict
    fault:
      description: Why it did not become ACTIVE, or null.
      type: str
    view:
      description: What it printed, as M(gpufleet.compute.guest_gpu_info) returns it, or null if it did not boot.
      type: dict
deleted:
  description: The names of the canaries that were deleted.
  returned: success
  type: list
  elements: str
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._cloud.call import CLOUD_ARGUMENTS, Call, run_cloud_module
from ..module_utils._cloud.canaries import boot_canaries, delete_canaries, find_canaries, require_canary_support
from ..module_utils._model.canary import Canary

ARGUMENTS = {
    **CLOUD_ARGUMENTS,
    "state": {"type": "str", "choices": ["booted", "absent"], "default": "booted"},
    "canaries": {
        "type": "list",
        "elements": "dict",
        "options": {
            "flavor": {"type": "str", "required": True},
            "hypervisor": {"type": "str", "required": True},
            "zone": {"type": "str"},
        },
    },
    "image": {"type": "str"},
    "timeout": {"type": "float", "default": 600},
}
REQUIRED_IF = [("state", "booted", ("canaries", "image"))]


def work(call: Call) -> dict[str, Any]:
    cloud, image, seconds = call.connect(), call.params["image"], call.params["timeout"]
    canaries = [Canary(**each) for each in call.params["canaries"]] if call.params["state"] == "booted" else []
    if canaries:
        require_canary_support(cloud.nova, image)
    old = find_canaries(cloud.nova)
    steps = [f"delete {row['name']}" for row in old]
    steps += [f"boot a canary of flavor {each.flavor} on {each.hypervisor}" for each in canaries]
    if steps and not call.check_mode:
        delete_canaries(cloud, old, seconds)
        canaries = boot_canaries(cloud.nova, canaries, image, seconds)
    diff = {"prepared": "".join(f"{step}\n" for step in steps)}
    return {"changed": bool(steps), "diff": diff, "canaries": canaries, "deleted": [row["name"] for row in old]}


def main() -> None:
    run_cloud_module(AnsibleModule(ARGUMENTS, required_if=REQUIRED_IF, supports_check_mode=True), work)


if __name__ == "__main__":
    main()
