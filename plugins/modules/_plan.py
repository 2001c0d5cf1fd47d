#!/usr/bin/python
# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _plan
short_description: Private to the gpu_plan role
description:
  - Turns each host's C(gpu_plan_survey), and C(gpu_plan_cloud), into the arguments that the roles give to modules.
  - Renders Nova's settings.
  - It is no part of the collection's interface, and changes without notice.
author: The gpufleet.compute contributors (!UNKNOWN)
extends_documentation_fragment:
  - gpufleet.compute._fleet
options:
  pci_in_placement:
    description: V(auto), V(true) or V(false).
    type: raw
    required: true
  configures_nova:
    description: Whether the run goes on to Nova's settings.
    type: bool
    required: true
  report_dir:
    description: Where the rendered settings go.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Plan through the role
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan
"""
