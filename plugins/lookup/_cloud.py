# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: _cloud
short_description: Private to the roles
description:
  - Gives the fleet's C(gpu_cloud), on whichever host it is set. So the credentials never have to be kept in a fact.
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
  description: A name from C(clouds.yaml), or a mapping like an entry of that file.
  type: raw
"""

from typing import Any

from ansible.plugins.lookup import LookupBase


class LookupModule(LookupBase):
    def run(self, terms: list[Any], variables: Any = None, **kwargs: Any) -> list[Any]:
        if lender := variables.get("gpu_plan_settings", {}).get("cloud_host"):
            return [variables["hostvars"][lender]["gpu_cloud"]]
        return [self._templar.template(variables["gpu_cloud"])]
