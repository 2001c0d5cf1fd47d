#!/usr/bin/python
# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _deploy
short_description: Private to the roles
version_added: 0.3.0
description:
  - Takes one part of a call of the deployer.
  - It is no part of the collection's interface, and changes without notice.
author: The gpufleet.compute contributors (!UNKNOWN)
options:
  part:
    description: Each host takes V(begin) and V(end). Between them, one host takes V(call) for all.
    type: str
    choices: [begin, call, end]
    required: true
  controllers:
    description: Whether the call is for the control services, and not for nova-compute.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Use it through a role
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_nova
"""
