#!/usr/bin/python
# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _capture
short_description: Private to the playbook capture
description:
  - Returns what the probe reads, with serial numbers, UUIDs and names replaced. It changes nothing.
  - Its action plugin supplies the option, and saves the result on the controller.
  - It is no part of the collection's interface, and changes without notice.
author: The gpufleet.compute contributors (!UNKNOWN)
extends_documentation_fragment:
  - gpufleet.compute._host
"""

EXAMPLES = r"""
- name: Save the capture on the controller, as the playbook capture does
  gpufleet.compute._capture:
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.capture.taking import take_capture
from ..module_utils._host.module import HOST_ARGUMENTS
from ..module_utils._module import run_module
from ..module_utils._system import run_command


def capture(module: AnsibleModule) -> dict[str, Any]:
    return {"changed": False, "capture": take_capture(module.params["libvirt_uri"], run_command)}


def main() -> None:
    run_module(AnsibleModule(HOST_ARGUMENTS, supports_check_mode=True), capture)


if __name__ == "__main__":
    main()
