#!/usr/bin/python
# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _release_orphans
short_description: Private to the gpu_repair role
description:
  - Looks again at consumers that seemed to be no server and no migration, and releases what they hold on a host.
  - It fails, and releases nothing, unless every cell of Nova answers.
  - It is no part of the collection's interface, and changes without notice.
author: The gpufleet.compute contributors (!UNKNOWN)
extends_documentation_fragment:
  - gpufleet.compute._attributes
  - gpufleet.compute._cloud
options:
  orphans:
    description: What to release.
    type: list
    elements: dict
    required: true
    suboptions:
      consumer:
        description: The consumer's UUID.
        type: str
        required: true
      root:
        description: The UUID of a root provider. What the consumer holds in other trees stays.
        type: str
        required: true
"""

EXAMPLES = r"""
- name: Release orphaned allocations through the role
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_repair
  vars:
    gpu_repair_findings: [allocation-orphaned]
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._cloud.call import CLOUD_ARGUMENTS, Call, run_cloud_module
from ..module_utils._cloud.orphans import release_orphans

ORPHAN = {"consumer": {"type": "str", "required": True}, "root": {"type": "str", "required": True}}
ARGUMENTS = {**CLOUD_ARGUMENTS, "orphans": {"type": "list", "elements": "dict", "required": True, "options": ORPHAN}}


def work(call: Call) -> dict[str, Any]:
    orphans = [(entry["consumer"], entry["root"]) for entry in call.params["orphans"]]
    outcome = release_orphans(call.connect(), orphans, call.check_mode)
    for consumer, reason in outcome.kept.items():
        call.warn(f"The allocation of {consumer} stays: {reason}.")
    return {"changed": bool(outcome.released), "diff": {"before": outcome.released, "after": {}}}


def main() -> None:
    run_cloud_module(AnsibleModule(ARGUMENTS, supports_check_mode=True), work)


if __name__ == "__main__":
    main()
