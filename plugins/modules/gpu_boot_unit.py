#!/usr/bin/python
# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_boot_unit
short_description: Make the saved GPU layout come back at boot
description:
  - Installs and enables C(gpufleet-restore.service), which restores what M(gpufleet.compute.gpu_layout) saved before
    libvirt and nova-compute start. It is not started now.
  - Keeps host drivers off the passthrough cards from early boot. The initramfs is rebuilt when those cards change.
  - Where no card is saved, everything that it installed is removed.
author: The gpufleet.compute contributors (!UNKNOWN)
version_added: 0.1.0
extends_documentation_fragment:
  - gpufleet.compute._attributes
options:
  state:
    description: With V(absent), the cards and the saved layout stay, and nothing restores them at boot.
    type: str
    choices: [present, absent]
    default: present
  planned_cards:
    description:
      - For check mode, in which M(gpufleet.compute.gpu_layout) saves nothing. The cards that it would have saved.
      - Ignored otherwise.
    type: list
    elements: dict
  archive:
    description: The code that the unit runs. The action plugin sets it.
    type: str
notes:
  - Needs root.
"""

EXAMPLES = r"""
- name: Restore the layout at every boot
  gpufleet.compute.gpu_boot_unit:
"""

RETURN = r"""
steps:
  description: What was done, or would be done in check mode.
  returned: success
  type: list
  elements: str
  sample: ["enable gpufleet-restore.service"]
"""

import base64
from dataclasses import replace
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._cards.reconcile import layout_after
from ..module_utils._host import boot_unit, locks
from ..module_utils._host.module import steps_result
from ..module_utils._host.probe import probe_without_libvirt
from ..module_utils._model.data import from_data
from ..module_utils._model.layout import CardLayout
from ..module_utils._module import run_module
from ..module_utils._system import run_command

ARGUMENTS = {
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "planned_cards": {"type": "list", "elements": "dict"},
    "archive": {"type": "str", "no_log": True},  # no secret, but too long for a log
}


def set_up(module: AnsibleModule) -> dict[str, Any]:
    with locks.FILES.held(check_mode=module.check_mode):
        return steps_result(_steps(module))


def _steps(module: AnsibleModule) -> list[str]:
    facts = probe_without_libvirt(run_command)
    if module.params["state"] == "absent":
        return boot_unit.uninstall(facts, locks.FILES.run, check_mode=module.check_mode)
    if module.check_mode and module.params["planned_cards"]:
        planned = [from_data(CardLayout, card) for card in module.params["planned_cards"]]
        facts = replace(facts, saved_layout=layout_after(facts.saved_layout, planned))
    archive = base64.b64decode(module.params["archive"])
    return boot_unit.install(facts, archive, locks.FILES.run, check_mode=module.check_mode)


def main() -> None:
    run_module(AnsibleModule(ARGUMENTS, supports_check_mode=True), set_up)


if __name__ == "__main__":
    main()
