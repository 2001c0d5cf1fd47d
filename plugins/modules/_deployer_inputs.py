#!/usr/bin/python
# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _deployer_inputs
short_description: Private to the gpu_nova role
description:
  - Writes a host's Nova settings into its deployer's inputs, on the controller. The diff shows only GPU options.
  - It is no part of the collection's interface, and changes without notice.
author: The gpufleet.compute contributors (!UNKNOWN)
options:
  order:
    description: What the plan asks of the deployer.
    type: dict
    required: true
"""

EXAMPLES = r"""
- name: Write the inputs through the role
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_nova
"""
