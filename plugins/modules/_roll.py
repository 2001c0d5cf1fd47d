#!/usr/bin/python
# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _roll
short_description: Private to the roles
description:
  - Plans one stage of a drain, a roll or a resumption for all hosts of the batch, or sums it up.
  - It is no part of the collection's interface, and changes without notice.
author: The gpufleet.compute contributors (!UNKNOWN)
options:
  stage:
    description: What to do.
    type: str
    choices: [plan, moves, review, report]
    required: true
"""

EXAMPLES = r"""
- name: Use it through a role
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_drain
"""
