# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: _setting
short_description: Private to the roles
description:
  - Gives a variable that holds for the whole fleet, on whichever host it is set. A play's C(serial) has no host to
    read it from, and the credentials in C(gpu_cloud) must never be kept in a fact.
  - It is no part of the collection's interface, and changes without notice.
author: The gpufleet.compute contributors (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Read the cloud through a role
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan
"""

RETURN = r"""
_raw:
  description: The value of each variable that is named.
  type: raw
"""

from typing import Any

from ansible.plugins.lookup import LookupBase

from ..plugin_utils._ansible.run import cloud_of
from ..plugin_utils._ansible.store import RunStore
from ..plugin_utils._variables.fleet_variables import CLOUD, DEFAULTS


class LookupModule(LookupBase):
    def run(self, terms: list[Any], variables: Any = None, **kwargs: Any) -> list[Any]:
        run = RunStore().run.load()
        if run is None:  # as with --syntax-check
            return [DEFAULTS.get(name) for name in terms]
        return [cloud_of(run, variables, self._templar) if name == CLOUD.name else run.settings[name] for name in terms]
