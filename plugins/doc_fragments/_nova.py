# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  services:
    description: The services to look at. One that is not on the host is passed over.
    type: list
    elements: str
    default: [compute, api, scheduler, conductor, placement]
  config_files:
    description:
      - The files that the services read, in order. By default they are found from how each service starts.
      - A list stands for all of O(services) but Placement. A mapping gives a list for each service that it names,
        as V(compute) or V(nova-compute).
      - A service that is given files counts as present, also on a host without systemd.
    type: raw
  nova_version:
    description:
      - The version of Nova, such as V(31.1.0), V(2025.1) or V(epoxy). It decides the option names that are read.
      - By default it is detected. Where that fails, the newest release is assumed.
    type: str
"""
