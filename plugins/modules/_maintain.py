#!/usr/bin/python
# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _maintain
short_description: Private to the roles
description:
  - Takes one host through one stage of a drain, a roll or a resumption.
  - It is no part of the collection's interface, and changes without notice.
author: The gpufleet.compute contributors (!UNKNOWN)
options:
  stage:
    description: The stage.
    type: str
    choices: [check, begin, disable, read, drain, empty, driver, reboot, resume, end]
    required: true
  failure:
    description: Why the operator's tasks failed, if they did.
    type: str
"""

EXAMPLES = r"""
- name: Use it through a role
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_drain
"""
