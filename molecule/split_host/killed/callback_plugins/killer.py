"""Kills the run right after the first write that no earlier run was killed after.

A callback sees only whole tasks. But it is loaded before Ansible forks its workers, so it can wrap the modules.
"""

import json
import os
import signal
from pathlib import Path

from ansible.plugins.callback import CallbackBase

from ansible_collections.gpufleet.compute.plugins.module_utils._model.data import to_data
from ansible_collections.gpufleet.compute.plugins.plugin_utils._ansible.modules import Modules

_PLAYBOOK = os.getpid()


def _killing(call):
    def call_and_kill(modules, module, **arguments):
        result = call(modules, module, **arguments)
        if result.get("changed"):
            log = Path(os.environ["KILLED_AFTER"])
            name = getattr(module, "__name__", module).rpartition(".")[2]
            write = json.dumps([name, to_data(result.get("diff"))], default=str)
            if write not in log.read_text().splitlines():
                log.write_text(f"{log.read_text()}{write}\n")
                os.kill(_PLAYBOOK, signal.SIGKILL)
                os.kill(os.getpid(), signal.SIGKILL)
        return result

    return call_and_kill


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "killer"

    def v2_playbook_on_start(self, playbook):
        for name in ("on_host", "through_action", "on_cloud"):
            setattr(Modules, name, _killing(getattr(Modules, name)))
