#!/usr/bin/python
# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _repair
short_description: Private to the gpu_repair role
description:
  - Judges what the audit has read, and gives each host its orders.
  - It is no part of the collection's interface, and changes without notice.
author: The gpufleet.compute contributors (!UNKNOWN)
extends_documentation_fragment:
  - gpufleet.compute._fleet
options:
  findings:
    description: The ids of the findings to act on.
    type: list
    elements: str
    required: true
  ignore:
    description: The findings that are accepted, and so left alone.
    type: list
    elements: raw
    required: true
  show:
    description: Whether to print what will be done, what is left afterwards, or a preview of both.
    type: str
    choices: [preview, intentions, remainder]
    required: true
"""

EXAMPLES = r"""
- name: Repair through the role
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_repair
"""
