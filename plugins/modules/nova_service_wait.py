#!/usr/bin/python
# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: nova_service_wait
short_description: Wait until nova-compute is up on given hosts
description:
  - Asks Nova's API until the compute service of every host is up. A disabled service counts as up.
  - It also finds a new host that is not yet mapped to a cell.
author: The gpufleet.compute contributors (!UNKNOWN)
version_added: 0.1.0
extends_documentation_fragment:
  - gpufleet.compute._attributes.read_only
  - gpufleet.compute._cloud
options:
  hosts:
    description: The hosts to wait for. One that could be several of Nova's is an error.
    type: list
    elements: dict
    required: true
    suboptions:
      compute_id:
        description: The UUID of the host's compute node and root provider. If it is given, only that node matches.
        type: str
      names:
        description: Names to try against the hypervisor's hostname and the service's host, exactly and then short.
        type: list
        elements: str
  fresh:
    description:
      - Whether to wait for a heartbeat newer than the first one seen.
      - Use it after a restart. Nova shows a dead service as up for a minute, and only one that has finished starting
        sends a heartbeat.
    type: bool
    default: false
  timeout:
    description: Seconds to wait for all hosts together.
    type: float
    default: 120
"""

EXAMPLES = r"""
- name: Wait until a restarted nova-compute has finished starting
  gpufleet.compute.nova_service_wait:
    cloud: production
    hosts:
      - names: [gpu1.example.org, gpu1]
    fresh: true
  register: awaited
"""

RETURN = r"""
services:
  description: The service of each host, in the order of O(hosts).
  returned: success
  type: list
  elements: dict
  contains:
    host:
      description: Nova's name for the service's host.
      type: str
    enabled:
      description: Whether the scheduler may use it.
      type: bool
    updated_at:
      description: The time of its last heartbeat, by Nova's clock.
      type: str
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._cloud.call import CLOUD_ARGUMENTS, Call, run_cloud_module
from ..module_utils._cloud.services import HOST_OPTIONS, wait_for_services

ARGUMENTS = {
    **CLOUD_ARGUMENTS,
    "hosts": {"type": "list", "elements": "dict", "required": True, "options": HOST_OPTIONS},
    "fresh": {"type": "bool", "default": False},
    "timeout": {"type": "float", "default": 120},
}


def work(call: Call) -> dict[str, Any]:
    params = call.params
    services = wait_for_services(call.connect(), params["hosts"], params["fresh"], params["timeout"])
    return {"changed": False, "services": services}


def main() -> None:
    run_cloud_module(AnsibleModule(ARGUMENTS, supports_check_mode=True), work)


if __name__ == "__main__":
    main()
