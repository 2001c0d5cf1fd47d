#!/usr/bin/python
# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _variables
short_description: Private to the roles
description:
  - Checks the play's strategy and the variables of all hosts, and returns those that hold for the whole fleet.
  - It is no part of the collection's interface, and changes without notice.
author: The gpufleet.compute contributors (!UNKNOWN)
options:
  job:
    description: What the run does, which decides the variables that it reads.
    type: str
    choices: [provision, plan, repair, audit, verify, adopt]
    required: true
"""

EXAMPLES = r"""
- name: Check the variables through a role
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan
"""
