#!/usr/bin/python
# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_domain_info
short_description: List the GPUs of each libvirt domain
description:
  - Resolves the devices of running and stopped domains to cards and vGPU types.
  - It reads both the live and the saved definition, and finds devices that C(qemu:commandline) adds.
  - It fails if libvirt cannot be asked, so an empty list means that there are no domains.
author: The gpufleet.compute contributors (!UNKNOWN)
version_added: 0.1.0
extends_documentation_fragment:
  - gpufleet.compute._attributes.read_only
  - gpufleet.compute._host
options:
  domains:
    description:
      - Names or UUIDs of domains. Under Nova, a domain's UUID is its server's id.
      - By default all are listed. One that does not exist is an error.
    type: list
    elements: str
seealso:
  - module: gpufleet.compute.guest_gpu_info
"""

EXAMPLES = r"""
- name: List the domains
  gpufleet.compute.gpu_domain_info:
  register: held

- name: Show those that have a GPU
  ansible.builtin.debug:
    msg: "{{ held.domains | selectattr('gpus') }}"
"""

RETURN = r"""
domains:
  description: The domains, by name.
  returned: success
  type: list
  elements: dict
  contains:
    name:
      description: libvirt's name for it.
      type: str
    uuid:
      description: Its UUID.
      type: str
    server_name:
      description: The name in Nova's metadata, or null.
      type: str
    running:
      description: Whether it runs.
      type: bool
    gpus:
      description:
        - C(kind) is V(card), V(vf) or V(mdev). For an mdev, C(address) is its parent.
        - C(type), C(name) and C(framebuffer_mb) are null except for a vGPU.
      type: list
      elements: dict
      sample:
        - kind: mdev
          address: "0000:41:00.4"
          uuid: 6f1c7a52-0d0e-5b8e-9c43-7d0c1f5a2e90
          card: "0000:41:00.0"
          model: GA100 [A100 PCIe 40GB]
          pci_id: "10de:20f1"
          type: nvidia-471
          name: GRID A100-10C
          framebuffer_mb: 10240
    other_devices:
      description: The addresses of its functions that are no GPUs, such as NICs and a card's audio function.
      type: list
      elements: str
    missing_devices:
      description: The addresses that the host lacks, and the mdev UUIDs that no GPU has.
      type: list
      elements: str
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.holdings import holdings
from ..module_utils._host.module import HOST_ARGUMENTS
from ..module_utils._host.probe import probe
from ..module_utils._model.errors import GpuError
from ..module_utils._model.hardware import LibvirtState
from ..module_utils._model.wording import listing
from ..module_utils._module import run_module
from ..module_utils._system import run_command

ARGUMENTS = {"domains": {"type": "list", "elements": "str"}}


def work(module: AnsibleModule) -> dict[str, Any]:
    facts, wanted = probe(module.params["libvirt_uri"], run_command), module.params["domains"]
    if facts.libvirt.state is not LibvirtState.ANSWERED:
        raise GpuError(f"libvirt could not be asked. {facts.libvirt.error or 'It is not installed.'}")
    found = [each for each in holdings(facts) if wanted is None or each.name in wanted or each.uuid in wanted]
    if unknown := set(wanted or ()).difference(*((each.name, each.uuid) for each in found)):
        raise GpuError(f"{facts.hostname} has no domain {listing(sorted(unknown), 'or')}. Give its name or its UUID.")
    return {"changed": False, "domains": found}


def main() -> None:
    run_module(AnsibleModule({**HOST_ARGUMENTS, **ARGUMENTS}, supports_check_mode=True), work)


if __name__ == "__main__":
    main()
