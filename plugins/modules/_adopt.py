#!/usr/bin/python
# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _adopt
short_description: Private to the gpu_adopt role
description:
  - Writes the pools that describe what that role has read.
  - It is no part of the collection's interface, and changes without notice.
author: The gpufleet.compute contributors (!UNKNOWN)
extends_documentation_fragment:
  - gpufleet.compute._fleet
options:
  report_dir:
    description: Where the folder C(pools) goes.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Adopt through the role
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_adopt
"""
