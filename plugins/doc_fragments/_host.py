# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  libvirt_uri:
    description:
      - Where to ask which guests have which devices.
      - libvirt-python is used where it is installed, and otherwise C(virsh).
    type: str
    default: qemu:///system
notes:
  - Needs root.
"""

    CHANGES = r"""
options: {}
notes:
  - A device that a running or stopped guest names, or that a process has open, is never taken away. If libvirt is
    installed and cannot be asked, nothing is taken away.
  - The module does not know what Nova offers, so a guest could be on its way to a device. On a host in service, use
    the R(gpufleet.compute.gpu_host role,ansible_collections.gpufleet.compute.gpu_host_role), which withdraws it first.
  - Quote addresses. YAML reads an unquoted C(0000:41:00.0) as a number.
"""
