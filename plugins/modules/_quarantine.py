#!/usr/bin/python
# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _quarantine
short_description: Private to the roles
description:
  - Edits the host's list of quarantined cards.
  - It is no part of the collection's interface, and changes without notice.
author: The gpufleet.compute contributors (!UNKNOWN)
options:
  add:
    description: Records from the plan. A card that has one keeps it, unless it has moved.
    type: list
    elements: dict
    default: []
  remove:
    description: Addresses of cards.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Quarantine through the role
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_repair
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host import locks
from ..module_utils._host.module import steps_result
from ..module_utils._host.quarantine import load_quarantine, save_quarantine
from ..module_utils._model.data import from_data
from ..module_utils._model.quarantine import Quarantined, with_records
from ..module_utils._module import run_module

ARGUMENTS = {
    "add": {"type": "list", "elements": "dict", "default": []},
    "remove": {"type": "list", "elements": "str", "default": []},
}


def work(module: AnsibleModule) -> dict[str, Any]:
    with locks.FILES.held(check_mode=module.check_mode):
        before, remove = load_quarantine(), module.params["remove"]
        records = with_records(before, [from_data(Quarantined, each) for each in module.params["add"]])
        after = tuple(record for record in records if record.address not in remove)
        if after != before and not module.check_mode:
            save_quarantine(after)
    added = [f"quarantine {record.address}" for record in after if record not in before]
    return steps_result(added + [f"reinstate {record.address}" for record in before if record.address in remove])


def main() -> None:
    run_module(AnsibleModule(ARGUMENTS, supports_check_mode=True), work)


if __name__ == "__main__":
    main()
