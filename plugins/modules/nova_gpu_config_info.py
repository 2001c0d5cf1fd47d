#!/usr/bin/python
# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: nova_gpu_config_info
short_description: Read the GPU options of the Nova services on a host
version_added: 0.1.0
description:
  - Finds Nova's services and Placement, and reads their files as oslo.config does, with option names back to Mitaka.
  - Only GPU options leave the host.
  - A file that cannot be read, or a value that Nova would reject, is reported in the result and fails nothing.
extends_documentation_fragment:
  - gpufleet.compute._attributes.read_only
  - gpufleet.compute._nova
seealso:
  - module: gpufleet.compute.nova_gpu_config
author: The gpufleet.compute contributors (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Read what nova-compute runs with
  gpufleet.compute.nova_gpu_config_info:
    services: [compute]
  register: found

- name: Read given files as Nova 22 would
  gpufleet.compute.nova_gpu_config_info:
    config_files:
      nova-compute: [/etc/nova/nova.conf, /etc/nova/nova-compute.conf]
    nova_version: 22.4.0
  register: given
"""

RETURN = r"""
nova:
  description: Nova on this host.
  returned: success
  type: dict
  contains:
    version:
      description: As given or detected, or null.
      type: str
      sample: 31.1.0
    deployer:
      description:
        - V(packages), V(kolla), V(edpm), V(openstack_ansible), V(juju), V(puppet), V(sunbeam), V(chef) or V(salt);
          null if no service was detected.
        - V(openstack_helm) for the pods of OpenStack-Helm's charts, which Atmosphere deploys too.
        - V(other) where nova-compute runs under no known unit or container, as in another kind of pod.
      type: str
    compute_id:
      description: The UUID of the host's root provider, from Nova 27.
      type: str
    services:
      description: The requested services that are on the host. One that runs under several units is listed for each.
      type: list
      elements: dict
      contains:
        service:
          description: Its name, as in O(services).
          type: str
        files:
          description: Its files, in the order in which it reads them.
          type: list
          elements: str
        settings:
          description: The values that it ends up with, after all files and old spellings.
          type: dict
          sample:
            device_specs: ['{"address": "0000:04:00.0"}']
            aliases: []
            mdev_types: [{type: nvidia-471, device_addresses: ["0000:41:00.4"], mdev_class: null, max_instances: null}]
            report_in_placement: true
            pci_in_placement: false
            enabled_filters: null
            placement_limits: {}
            machine_types: []
        lines:
          description:
            - Every GPU option as it is typed, with its C(file), C(line), C(section), C(name) and C(value).
            - An option that is misspelt or in the wrong section is listed with a null C(value).
          type: list
          elements: dict
        overrides:
          description:
            - The GPU options that it takes from its environment, which overrides every file.
            - They have the form of C(lines), with a C(file) such as V($OS_PCI__REPORT_IN_PLACEMENT).
          type: list
          version_added: 0.3.0
          elements: dict
        unit:
          description: Its systemd unit, or null.
          type: str
        without_unit:
          description: Whether it was found only as a process, which M(gpufleet.compute.nova_gpu_config) cannot restart.
          type: bool
          version_added: 0.3.0
        running:
          description: Whether it runs; null without a unit, a container or a process.
          type: bool
        restart_pending:
          description: Whether the collection changed its options after it started.
          type: bool
        stale:
          description:
            - Whether it runs and its files have changed since it started. A change by the collection that left its own
              settings alone does not count.
            - Under Kolla, whether the copy in its container has other GPU settings than the file on the host.
          type: bool
        malformed:
          description: The file and line that the service could not parse, if any.
          type: str
        error:
          description: Why its files could not be read, or null.
          type: str
        rejected:
          description: Each C(line) that it uses and that oslo.config would refuse, with the C(reason).
          type: list
          elements: dict
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._module import run_module
from ..module_utils._nova_conf.host import SELECTION_ARGUMENTS, Host, Selection
from ..module_utils._nova_conf.state import STATE_FILE, load_state
from ..module_utils._system import run_command


def read(module: AnsibleModule) -> dict[str, Any]:
    host = Host(run_command, Selection.from_arguments(module.params))
    return {"changed": False, "nova": host.describe(load_state(STATE_FILE))}


def main() -> None:
    run_module(AnsibleModule(SELECTION_ARGUMENTS, supports_check_mode=True), read)


if __name__ == "__main__":
    main()
