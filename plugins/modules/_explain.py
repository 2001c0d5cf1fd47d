#!/usr/bin/python
# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _explain
short_description: Private to the roles
description:
  - Chooses the hosts that an explanation needs, and gives the answer.
  - It is no part of the collection's interface, and changes without notice.
author: The gpufleet.compute contributors (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Use it through a role
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_explain
"""
