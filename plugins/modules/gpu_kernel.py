#!/usr/bin/python
# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_kernel
short_description: Turn on a host's IOMMU, or undo that
description:
  - Sets the kernel's arguments for the next boot, through C(grubby) or a drop-in for C(update-grub). Other arguments
    stay. It never reboots.
author: The gpufleet.compute contributors (!UNKNOWN)
version_added: 0.1.0
extends_documentation_fragment:
  - gpufleet.compute._attributes
options:
  iommu:
    description:
      - V(true) sets the arguments if the IOMMU is off now, and fails if only the firmware can turn it on.
      - V(false) undoes what this module set, and nothing else.
    type: bool
  allow_unsafe_interrupts:
    description:
      - V(true) lets guests have devices without interrupt remapping, so that a guest can attack the host. It applies
        at once, and the unit of M(gpufleet.compute.gpu_boot_unit) repeats it at boot.
      - V(false) undoes what this module set, and nothing else.
    type: bool
notes:
  - Needs root. What is not given stays as it is.
"""

EXAMPLES = r"""
- name: Turn on the IOMMU
  gpufleet.compute.gpu_kernel:
    iommu: true

- name: Put the kernel's settings back
  gpufleet.compute.gpu_kernel:
    iommu: false
    allow_unsafe_interrupts: false
"""

RETURN = r"""
steps:
  description: What was done, or would be done in check mode.
  returned: success
  type: list
  elements: str
  sample: ["add intel_iommu=on iommu=pt on the kernel's command line"]
reboot_needed:
  description: Whether O(iommu=true) waits for a reboot.
  returned: success
  type: bool
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host import kernel, locks
from ..module_utils._host.module import steps_result
from ..module_utils._host.probe import probe_without_libvirt
from ..module_utils._module import run_module
from ..module_utils._system import run_command

ARGUMENTS = {"iommu": {"type": "bool"}, "allow_unsafe_interrupts": {"type": "bool"}}


def set_up(module: AnsibleModule) -> dict[str, Any]:
    iommu, unsafe, check_mode = module.params["iommu"], module.params["allow_unsafe_interrupts"], module.check_mode
    run, steps = locks.FILES.run, []
    with locks.FILES.held(check_mode=check_mode):
        facts = probe_without_libvirt(run_command)
        turns_on = bool(iommu) and not facts.iommu.enabled
        if turns_on:
            steps += kernel.turn_iommu_on(kernel.read_kernel(facts, run_command), run, check_mode=check_mode)
        elif iommu is False:
            steps += kernel.undo_arguments(run, check_mode=check_mode)
        if unsafe is not None:
            steps += kernel.set_unsafe_interrupts(unsafe, run, check_mode=check_mode)
    return {**steps_result(steps), "reboot_needed": turns_on}


def main() -> None:
    run_module(AnsibleModule(ARGUMENTS, supports_check_mode=True), set_up)


if __name__ == "__main__":
    main()
