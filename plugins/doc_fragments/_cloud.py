# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  cloud:
    description:
      - The name of a cloud in C(clouds.yaml) on the host that runs the module, or a mapping like an entry of that file.
      - The credentials need the admin role. They appear in no output or log.
      - A cloud with several regions needs C(region_name).
    type: raw
    required: true
  api_timeout:
    description:
      - Seconds to wait for the answer to one request.
      - A request that is answered with 429 or 503, or a read that cannot connect, is sent up to six times.
    type: float
    default: 60
attributes:
  action_group:
    description: Set O(cloud) for all modules of the group with C(group/gpufleet.compute.cloud) in C(module_defaults).
    support: full
    membership: [gpufleet.compute.cloud]
notes:
  - Run it on C(localhost), or delegate it there, unless the host has openstacksdk and the credentials.
requirements:
  - openstacksdk >= 4.0
  - Nova and Placement from Rocky on
"""
