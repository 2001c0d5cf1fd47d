#!/usr/bin/python
# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _remove_traces
short_description: Private to the roles
description:
  - Removes the collection's own files from a host whose cards have been given up.
  - It is no part of the collection's interface, and changes without notice.
author: The gpufleet.compute contributors (!UNKNOWN)
options:
  keep_kernel_settings:
    description: Whether the IOMMU and the setting for unsafe interrupts stay, for devices that are no GPUs.
    type: bool
    required: true
"""

EXAMPLES = r"""
- name: Use it through a role
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_decommission
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host import locks
from ..module_utils._host.module import steps_result
from ..module_utils._host.probe import probe_without_libvirt
from ..module_utils._host.traces import remove_traces
from ..module_utils._module import run_module
from ..module_utils._system import run_command

ARGUMENTS = {"keep_kernel_settings": {"type": "bool", "required": True}}


def work(module: AnsibleModule) -> dict[str, Any]:
    with locks.FILES.held(check_mode=module.check_mode):
        steps = remove_traces(
            probe_without_libvirt(run_command),
            locks.FILES.run,
            keeps_kernel_settings=module.params["keep_kernel_settings"],
            check_mode=module.check_mode,
        )
    return steps_result(steps)


def main() -> None:
    run_module(AnsibleModule(ARGUMENTS, supports_check_mode=True), work)


if __name__ == "__main__":
    main()
