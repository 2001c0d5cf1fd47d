#!/usr/bin/python
# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: guest_gpu_info
short_description: Ask a Linux guest which GPUs it sees
description:
  - Lists the GPUs on a guest's PCI bus with their driver. Where C(nvidia-smi) answers, it adds the name, the
    framebuffer size and the licence. Displays that QEMU emulates are left out.
  - Without O(domains) it looks at the machine that it runs on. With O(domains) it runs on the hypervisor, and asks
    those guests through the QEMU guest agent.
  - A guest that cannot be asked has an C(error), and the module still succeeds.
author: The gpufleet.compute contributors (!UNKNOWN)
version_added: 0.1.0
extends_documentation_fragment:
  - gpufleet.compute._attributes.read_only
options:
  domains:
    description: Names or UUIDs of the domains to ask through their agent. Under Nova, the UUID is the server's id.
    type: list
    elements: str
  libvirt_uri:
    description: Where O(domains) run.
    type: str
    default: qemu:///system
  timeout:
    description: Seconds to wait for one guest's report. Each call to an agent may add up to 15 more.
    type: float
    default: 30
notes:
  - What a guest says is cut to short lines of printable ASCII, and a guest cannot set facts through this module.
  - The agent needs root and C(virsh) on the hypervisor, and C(guest-exec) allowed in the guest. libvirt marks a domain
    that was asked this way as tainted with C(custom-ga-command), which has no effect on it.
seealso:
  - module: gpufleet.compute.gpu_domain_info
"""

EXAMPLES = r"""
- name: Look inside this guest
  gpufleet.compute.guest_gpu_info:
  register: inside

- name: Ask a guest from its hypervisor
  gpufleet.compute.guest_gpu_info:
    domains: [instance-00000001]
  register: asked
"""

RETURN = r"""
guest:
  description: What this machine sees.
  returned: without O(domains)
  type: dict
  contains:
    access:
      description: V(ssh) for a look from inside, whatever the connection, or V(agent).
      type: str
    error:
      description: Why the guest could not be asked, or null.
      type: str
    gpus:
      description: The GPUs on its bus. C(licence) is null where none is needed.
      type: list
      elements: dict
      sample:
        - address: "0000:00:05.0"
          pci_id: "10de:20f1"
          driver: nvidia
          name: GRID A100-10C
          framebuffer_mb: 10240
          licence: Licensed
    driver_version:
      description: The version of NVIDIA's driver, or null if C(nvidia-smi) did not answer.
      type: str
    driver_error:
      description: What C(nvidia-smi) said when it failed, or null.
      type: str
guests:
  description: The same as RV(guest), under each name in O(domains).
  returned: with O(domains)
  type: dict
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._guest.entry import ask_agents, look_inside
from ..module_utils._host.domains import DEFAULT_URI
from ..module_utils._model.errors import GpuError
from ..module_utils._module import run_module
from ..module_utils._system import run_command

ARGUMENTS = {
    "domains": {"type": "list", "elements": "str"},
    "libvirt_uri": {"type": "str", "default": DEFAULT_URI},
    "timeout": {"type": "float", "default": 30},
}


def work(module: AnsibleModule) -> dict[str, Any]:
    domains, seconds = module.params["domains"], module.params["timeout"]
    if seconds <= 0:
        raise GpuError("timeout must be more than 0 seconds.")
    if domains is None:
        return {"changed": False, "guest": look_inside(run_command, seconds)}
    return {"changed": False, "guests": ask_agents(domains, module.params["libvirt_uri"], run_command, seconds)}


def main() -> None:
    run_module(AnsibleModule(ARGUMENTS, supports_check_mode=True), work)


if __name__ == "__main__":
    main()
