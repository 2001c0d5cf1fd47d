# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: _batches
short_description: Private to the playbooks
description:
  - Gives the C(hosts) or the C(serial) of the play that takes a roll's batches, as the plan has formed them.
  - It is no part of the collection's interface, and changes without notice.
author: The gpufleet.compute contributors (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Take the hosts in the batches of the planned roll, as the playbook maintain does
  hosts: "{{ lookup('gpufleet.compute._batches', 'hosts') }}"
  serial: "{{ lookup('gpufleet.compute._batches', 'serial') }}"
  tasks: []
"""

RETURN = r"""
_raw:
  description: The value of each keyword that is named.
  type: raw
"""

from typing import Any

from ansible.plugins.lookup import LookupBase

from ..plugin_utils._ansible.store import RunStore


class LookupModule(LookupBase):
    def run(self, terms: list[Any], variables: Any = None, **kwargs: Any) -> list[Any]:
        store = RunStore()
        schedule = store.schedule.load() if store.takes_batches.load() else None
        keywords: dict[str, object] = {"hosts": ["!all"], "serial": [1]}
        if schedule and schedule.batches:
            keywords = {"hosts": schedule.order, "serial": [len(batch) for batch in schedule.batches]}
        return [keywords[name] for name in terms]
