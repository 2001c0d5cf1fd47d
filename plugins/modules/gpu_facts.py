#!/usr/bin/python
# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_facts
short_description: Find a host's GPUs, what they can offer, and who holds them
description:
  - Reads the IOMMU, every GPU with its VFs, vGPU types and mdevs, libvirt's domains, and the processes that have a GPU
    open. The display of a management controller is not counted as a GPU.
author: The gpufleet.compute contributors (!UNKNOWN)
version_added: 0.1.0
extends_documentation_fragment:
  - gpufleet.compute._attributes.read_only
  - gpufleet.compute._host
"""

EXAMPLES = r"""
- name: Probe the GPUs
  gpufleet.compute.gpu_facts:

- name: Show the dead ones
  ansible.builtin.debug:
    msg: "{{ ansible_facts.gpu.cards | selectattr('dead') | map(attribute='address') }}"
"""

RETURN = r"""
ansible_facts:
  description: Facts to add to the host's.
  returned: success
  type: complex
  contains:
    ansible_gpu:
      description: What the probe found. Read it as C(ansible_facts.gpu).
      type: complex
      contains:
        hostname:
          description: The kernel's host name.
          type: str
        iommu:
          description: C(enabled), C(interrupts_isolated) (null except on x86) and C(allow_unsafe_interrupts).
          type: dict
        cards:
          description: The physical GPUs, by address. A pool's C(where) tests one of these.
          type: list
          elements: dict
          sample:
            - address: "0000:41:00.0"
              vendor_id: "10de"
              product_id: "20f1"
              subsystem_id: "10de:145f"
              pci_class: "030200"
              model: GA100 [A100 PCIe 40GB]
              driver: nvidia
              numa_node: 0
              dead: false
              holds_console: false
              bar_bytes: 68769808384
              iommu_group: 44
              group_members: []
              siblings: []
              total_vfs: 16
              vfs: ["0000:41:00.4"]
              mechanism: sriov-mdev
              vgpu_types:
                - {id: nvidia-471, name: GRID A100-10C, capacity: 4, framebuffer_mb: 10240, creatable: true}
              mdevs:
                - {uuid: 6f1c7a52-0d0e-5b8e-9c43-7d0c1f5a2e90, type: nvidia-471, parent: "0000:41:00.4"}
              vendor_vgpus: []
              mig: {enabled: false, pending: false, profiles: [], instances: []}
              mixed_sizes: null
              smi_error: null
              serial: 48b02d0102030405
              vfio_variant: null
              bridges: ["0000:3a:00.0", "0000:3b:00.0", "0000:3c:04.0"]
              pcie_switch: "0000:3b:00.0"
              nearest_nic: "0000:40:00.0"
        companions:
          description:
            - Each NIC port and NVSwitch, with the keys of a card, its C(interfaces), and C(manages_switches).
            - C(host_uses) and C(network_files) say what keeps a NIC with the host.
          type: list
          version_added: 0.3.0
          elements: dict
        functions:
          description: Every PCI function, with its ids, class, driver, IOMMU group and PF.
          type: list
          elements: dict
        libvirt:
          description:
            - C(state) is V(answered), V(absent) or V(unreachable), the last with an C(error).
            - C(domains) gives each guest's C(name), C(uuid), C(server_name), C(running), C(pci_devices) and C(mdevs).
          type: dict
        processes:
          description: The C(pid), C(command) and C(devices) of each process that has a GPU open.
          type: list
          elements: dict
        vgpu_driver:
          description: The version of NVIDIA's vGPU host driver, or null where it is not loaded.
          type: str
        idle_vgpu_driver:
          description: The version on disk, where it cannot load because every card is on C(vfio-pci). Otherwise null.
          type: str
          version_added: 0.3.0
        tools:
          description: Which of C(modprobe), C(nvidia-smi) and C(sriov-manage) are installed.
          type: list
          elements: str
        boot_unit:
          description: Whether the unit that restores the layout is C(enabled) or C(outdated), and its C(failures).
          type: dict
        kernel:
          description:
            - The C(iommu_kind), the C(arguments) about it, and the C(installed_vgpu_driver) on disk.
            - C(claimed_ids) lists the models that the command line or C(modprobe.d) gives to C(vfio-pci).
          type: dict
        quarantine:
          description: The cards that are kept out of scheduling, each with its C(reason) and last recorded C(address).
          type: list
          elements: dict
        health:
          description:
            - C(cards) has each card's C(identity) with its slot and serial numbers, its PCIe C(errors) and
              C(port_errors), C(link_width), C(max_link_width), C(xids) and C(memory).
            - A card that is gone is listed there as C(missing).
          type: dict
          version_added: 0.3.0
        fabric:
          description:
            - On a board with NVSwitches, its C(switches), Fabric Manager's C(mode), whether that is C(running), and
              the C(active) partitions.
            - C(saved) has the module ids and the partitions of a pool with C(nvlink).
          type: dict
          version_added: 0.3.0
        stranded:
          description: The functions that an interrupted run has left between two drivers.
          type: list
          elements: str
        saved_layout:
          description: What M(gpufleet.compute.gpu_layout) saved, or null.
          type: dict
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.health.probing import probe_with_health
from ..module_utils._host.module import HOST_ARGUMENTS
from ..module_utils._module import run_module
from ..module_utils._system import run_command


def gather(module: AnsibleModule) -> dict[str, Any]:
    facts = probe_with_health(module.params["libvirt_uri"], run_command)
    return {"changed": False, "ansible_facts": {"ansible_gpu": facts}}


def main() -> None:
    run_module(AnsibleModule(HOST_ARGUMENTS, supports_check_mode=True), gather)


if __name__ == "__main__":
    main()
