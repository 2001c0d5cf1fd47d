#!/usr/bin/python
# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _verify
short_description: Private to the roles
description:
  - Makes one of the decisions of the gpu_verify role.
  - It is no part of the collection's interface, and changes without notice.
author: The gpufleet.compute contributors (!UNKNOWN)
options:
  step:
    description: Which decision.
    type: str
    required: true
  guests:
    description: The inventory names of the guests that were asked over SSH.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Use it through a role
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_verify
"""
