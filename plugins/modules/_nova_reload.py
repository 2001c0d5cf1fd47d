#!/usr/bin/python
# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _nova_reload
short_description: Private to the gpu_nova role
description:
  - Makes nova-compute read its providers from Placement anew. It restarts only if it cannot reload.
  - It is no part of the collection's interface, and changes without notice.
author: The gpufleet.compute contributors (!UNKNOWN)
options:
  nova_version:
    description: The version of Nova. By default it is detected.
    type: str
  timeout:
    description: The seconds that a restart may take.
    type: int
    default: 300
"""

EXAMPLES = r"""
- name: Retire stale providers through the role
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_repair
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._model.errors import GpuError
from ..module_utils._module import run_module
from ..module_utils._nova_conf.host import Host, Selection
from ..module_utils._nova_conf.reload import FIRST_AFFECTED_RELEASE, reload, reloadable_processes, restart_unchanged
from ..module_utils._system import run_command

ARGUMENTS = {"nova_version": {"type": "str"}, "timeout": {"type": "int", "default": 300}}


def work(module: AnsibleModule) -> dict[str, Any]:
    selection = Selection.from_arguments({"services": ["compute"], "config_files": None, **module.params})
    host = Host(run_command, selection)
    if host.major < FIRST_AFFECTED_RELEASE:
        return {"changed": False}
    if host.compute and host.compute.malformed:  # it would read the file again, and exit
        raise GpuError(f"{host.compute.error} Then restart nova-compute, or its boots may fail for minutes.")
    processes = reloadable_processes(host.major)
    for pid in processes:
        reload(pid)
    changed = bool(processes) or restart_unchanged(run_command, host, module.params["timeout"])
    if not changed:
        module.warn("No nova-compute could be reloaded. If one runs, restart it, or boots may fail for minutes.")
    return {"changed": changed}


def main() -> None:
    run_module(AnsibleModule(ARGUMENTS), work)


if __name__ == "__main__":
    main()
