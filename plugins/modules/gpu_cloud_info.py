#!/usr/bin/python
# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_cloud_info
short_description: Read what Placement and Nova know about a cloud's GPUs
description:
  - Reads providers, hypervisors, flavors, servers and migrations across all projects, in bulk.
author: The gpufleet.compute contributors (!UNKNOWN)
version_added: 0.1.0
extends_documentation_fragment:
  - gpufleet.compute._attributes.read_only
  - gpufleet.compute._cloud
options:
  gather:
    description: The parts to read. The others are returned empty.
    type: list
    elements: str
    choices: [providers, hypervisors, flavors, servers, migrations, standard_traits, history, aggregates, limits,
      projects]
    default: [providers, hypervisors, flavors, servers, migrations, standard_traits]
  strict:
    description:
      - Whether to fail when a part cannot be read whole.
      - If V(false), the reason goes into RV(cloud_facts.unread) instead, even for a failed login.
      - A cell of Nova that is down gives only a warning while another cell answers. Look at
        RV(cloud_facts.silent_hosts) before you take a host for empty.
    type: bool
    default: true
"""

EXAMPLES = r"""
- name: Read as much of the cloud as these credentials allow
  gpufleet.compute.gpu_cloud_info:
    cloud: production
    strict: false
  register: seen

- name: Read only the flavors
  gpufleet.compute.gpu_cloud_info:
    cloud: production
    gather: [flavors]
  register: offered
"""

RETURN = r"""
cloud_facts:
  description: What was read.
  returned: success
  type: dict
  contains:
    providers:
      description: Every provider, as M(gpufleet.compute.placement_provider_info) returns it.
      type: list
      elements: dict
    hypervisors:
      description:
        - The compute nodes that are mapped to a cell.
        - Each has C(uuid), which is also its root provider's, C(hostname), C(service_host), C(up) and C(enabled).
      type: list
      elements: dict
    flavors:
      description:
        - Public and private flavors.
        - Each has C(id), C(name), C(vcpus), C(ram), C(disk), C(ephemeral), C(swap), C(extra_specs) and C(is_public).
      type: list
      elements: dict
    servers:
      description:
        - Each has C(id), C(name), C(status), C(task_state), C(hypervisor_hostname), C(project_id), C(created) and
          C(updated). C(project_name) is null where Keystone does not list the projects.
        - Those that were deleted and can still be restored are among them, as C(SOFT_DELETED).
        - Its C(flavor) is the copy that the server was built with, not the flavor as it is today.
      type: list
      elements: dict
    migrations:
      description:
        - Moves that have not ended, with C(uuid), C(server_id), C(status), C(source_node) and C(dest_node).
        - C(kind) is C(migration), C(resize), C(live-migration) or C(evacuation).
      type: list
      elements: dict
    standard_traits:
      description: The traits that this Placement knows, apart from custom ones.
      type: list
      elements: str
    history:
      description:
        - When each custom resource class was created in Placement, and when each server was last resized or moved.
        - Each has C(subject), C(time), and a C(kind) of C(class-created), C(server-resized) or C(server-moved).
        - The list is null unless O(gather) names it.
      type: list
      version_added: 0.3.0
      elements: dict
    aggregates:
      description:
        - Nova's host aggregates, each with C(name), C(hosts) and C(metadata).
        - The list is null unless O(gather) names it. Failing to read it is no failure even with O(strict).
      type: list
      version_added: 0.3.0
      elements: dict
    limits:
      description:
        - Keystone's unified limits on resource classes, for Nova in this region.
        - Each has C(resource_class), C(amount), and C(project_id), which is null for a registered limit. C(is_ours)
          is true where it was made from a pool's quota.
        - The list is null unless O(gather) names it. Failing to read it is no failure even with O(strict).
      type: list
      version_added: 0.3.0
      elements: dict
    projects:
      description:
        - Keystone's projects, each with C(id) and C(name).
        - The list is null unless O(gather) names it. Failing to read it is no failure even with O(strict).
      type: list
      version_added: 0.3.0
      elements: dict
    region:
      description: The id of the region that the limits are for. It is null unless they were read.
      type: str
      version_added: 0.3.0
    unread:
      description: The reason for each part that could not be read whole. Such a part holds what was read of it.
      type: dict
    silent_hosts:
      description:
        - The compute services whose cell does not answer.
        - If there are any, the hypervisors, servers and migrations lack only what that cell holds.
      type: list
      version_added: 0.3.0
      elements: str
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._cloud.call import CLOUD_ARGUMENTS, Call, run_cloud_module
from ..module_utils._cloud.facts import ALL_PARTS, PARTS, gather_facts
from ..module_utils._model.wording import listing

ARGUMENTS = {
    **CLOUD_ARGUMENTS,
    "gather": {"type": "list", "elements": "str", "choices": list(ALL_PARTS), "default": list(PARTS)},
    "strict": {"type": "bool", "default": True},
}


def work(call: Call) -> dict[str, Any]:
    facts = gather_facts(call.connect, call.params["gather"], call.params["strict"])
    if facts.silent_hosts:
        call.warn(f"A cell of Nova does not answer, so the servers on {listing(facts.silent_hosts)} are unknown.")
    return {"changed": False, "cloud_facts": facts}


def main() -> None:
    run_cloud_module(AnsibleModule(ARGUMENTS, supports_check_mode=True), work)


if __name__ == "__main__":
    main()
