#!/usr/bin/python
# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _progress
short_description: Private to the roles
description:
  - Replaces the host's record of how far its maintenance has come.
  - It is no part of the collection's interface, and changes without notice.
author: The gpufleet.compute contributors (!UNKNOWN)
options:
  progress:
    description: The record. An empty one removes the file.
    type: dict
    required: true
"""

EXAMPLES = r"""
- name: Use it through a role
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_drain
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host import locks
from ..module_utils._host.progress import load_progress, save_progress
from ..module_utils._model.data import from_data
from ..module_utils._model.maintenance import Progress
from ..module_utils._module import run_module

ARGUMENTS = {"progress": {"type": "dict", "required": True}}


def work(module: AnsibleModule) -> dict[str, Any]:
    progress = from_data(Progress, module.params["progress"])
    with locks.FILES.held(check_mode=module.check_mode):
        differs = load_progress() != progress
        if differs and not module.check_mode:
            save_progress(progress)
    return {"changed": differs}


def main() -> None:
    run_module(AnsibleModule(ARGUMENTS, supports_check_mode=True), work)


if __name__ == "__main__":
    main()
