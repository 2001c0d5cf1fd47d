#!/usr/bin/python
# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _audit
short_description: Private to the gpu_audit role
description:
  - Judges what that role has read, or saved snapshots, and writes the reports.
  - It is no part of the collection's interface, and changes without notice.
author: The gpufleet.compute contributors (!UNKNOWN)
extends_documentation_fragment:
  - gpufleet.compute._fleet
options:
  snapshots:
    description: Files to judge in place of what the role has read.
    type: list
    elements: str
    required: true
  fail_on:
    description: V(error), V(warning) or V(never).
    type: str
    required: true
  ignore:
    description: The findings that are accepted.
    type: list
    elements: raw
    required: true
  only_managed:
    description: Whether only findings about the pools count as a failure.
    type: bool
    required: true
  report_dir:
    description: Where the reports go.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Audit through the role
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_audit
"""
