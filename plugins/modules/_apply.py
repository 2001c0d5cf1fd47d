#!/usr/bin/python
# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _apply
short_description: Private to the roles
description:
  - Applies the steps that the plan has for one stage.
  - It is no part of the collection's interface, and changes without notice.
author: The gpufleet.compute contributors (!UNKNOWN)
options:
  stage:
    description: The stage.
    type: str
    required: true
  only_before_call:
    description: Whether only the hosts for which the deployer is about to be called take the stage.
    type: bool
    default: false
    version_added: 0.3.0
"""

EXAMPLES = r"""
- name: Use it through a role
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_host
"""
