#!/usr/bin/python
# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: nova_service_pause
short_description: Keep new servers off a host while its nova-compute restarts
description:
  - Disables a compute service and waits until it has finished the builds, moves, snapshots and other tasks that a
    restart would break, or enables it again.
  - It knows its own pause by the reason that it gives, so it never enables a service that someone else disabled.
  - The pause lasts until this module resumes the host. The collection's playbooks leave it alone.
author: The gpufleet.compute contributors (!UNKNOWN)
version_added: 0.1.0
extends_documentation_fragment:
  - gpufleet.compute._attributes
  - gpufleet.compute._cloud
options:
  host:
    description: The host. One that could be several of Nova's is an error.
    type: dict
    required: true
    suboptions:
      compute_id:
        description: The UUID of the host's compute node and root provider. If it is given, only that node matches.
        type: str
      names:
        description: Names to try against the hypervisor's hostname and the service's host, exactly and then short.
        type: list
        elements: str
  state:
    description: A service whose wait fails stays V(paused), so resume it in C(always).
    type: str
    choices: [paused, resumed]
    default: paused
  timeout:
    description: Seconds to wait for the servers' tasks. Check mode does not wait.
    type: float
    default: 600
  temporary:
    description:
      - Whether the next run of C(provision) or C(repair) may end the pause. The collection's roles pause in this way.
      - With O(state=resumed), only such a pause is ended.
    type: bool
    default: false
    version_added: 0.3.0
"""

EXAMPLES = r"""
- name: Restart nova-compute between builds
  block:
    - name: Pause the host
      gpufleet.compute.nova_service_pause:
        cloud: production
        host:
          names: [gpu1]
      delegate_to: localhost

    - name: Restart it
      ansible.builtin.service:
        name: nova-compute
        state: restarted
  always:
    - name: Resume the host
      gpufleet.compute.nova_service_pause:
        cloud: production
        host:
          names: [gpu1]
        state: resumed
      delegate_to: localhost
"""

RETURN = r"""#"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._cloud.call import CLOUD_ARGUMENTS, Call, run_cloud_module
from ..module_utils._cloud.pause import pause, resume
from ..module_utils._cloud.services import HOST_OPTIONS
from ..module_utils._model.cloud import OPERATOR_PAUSE_REASON, PAUSE_REASON

ARGUMENTS = {
    **CLOUD_ARGUMENTS,
    "host": {"type": "dict", "required": True, "options": HOST_OPTIONS},
    "state": {"type": "str", "choices": ["paused", "resumed"], "default": "paused"},
    "timeout": {"type": "float", "default": 600},
    "temporary": {"type": "bool", "default": False},
}


def work(call: Call) -> dict[str, Any]:
    cloud, host = call.connect(), call.params["host"]
    reason = PAUSE_REASON if call.params["temporary"] else OPERATOR_PAUSE_REASON
    if call.params["state"] == "paused":
        changed, step = pause(cloud, host, call.params["timeout"], call.check_mode, reason), "disable"
    else:
        changed, step = resume(cloud, host, call.check_mode, reason), "enable"
    return {"changed": changed, "diff": {"prepared": f"{step} the compute service\n" if changed else ""}}


def main() -> None:
    run_cloud_module(AnsibleModule(ARGUMENTS, supports_check_mode=True), work)


if __name__ == "__main__":
    main()
