#!/usr/bin/python
# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _verify
short_description: Private to the gpu_verify role
description:
  - Chooses the guests to ask and the canaries to boot, and judges what the role's tasks registered.
  - It is no part of the collection's interface, and changes without notice.
author: The gpufleet.compute contributors (!UNKNOWN)
extends_documentation_fragment:
  - gpufleet.compute._fleet
options:
  step:
    description: Where the role stands.
    type: str
    choices: [plan, judge_batch, report]
    required: true
  guests:
    description: The inventory hosts that were asked over SSH.
    type: list
    elements: str
    default: []
  agent_servers:
    description: The servers to ask through their agent.
    type: list
    elements: str
    default: []
  canaries:
    description: Whether to plan canaries.
    type: bool
    default: false
  canary_flavors:
    description: The flavors to plan them for. By default, all GPU flavors.
    type: list
    elements: str
    default: []
  report_dir:
    description: Where C(verify.json) goes.
    type: str
"""

EXAMPLES = r"""
- name: Verify through the role
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_verify
"""
