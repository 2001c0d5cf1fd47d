# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  computes:
    description: All compute hosts of the inventory.
    type: list
    elements: str
    required: true
  controllers:
    description: All controllers of the inventory.
    type: list
    elements: str
    required: true
"""
