# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options: {}
attributes:
  check_mode:
    description: Predicts the change without making it.
    support: full
  diff_mode:
    description: Shows what changes, or would change.
    support: full
"""

    READ_ONLY = r"""
options: {}
attributes:
  check_mode:
    description: Changes nothing, so it runs as usual in check mode.
    support: full
  diff_mode:
    description: Changes nothing, so it has no diff.
    support: N/A
"""
