"""Kills the run right after the first write that no earlier run was killed after."""

import json
import os
import signal
from pathlib import Path

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "killer"

    def v2_runner_on_ok(self, result):
        module = result.task.action.rpartition(".")[2]
        # A pause reports no change, since it leaves none.
        if result.is_changed() or module == "nova_service_pause":
            log = Path(os.environ["KILLED_AFTER"])
            write = json.dumps([module, result.task.name, result.result.get("diff")], default=str)
            if write not in log.read_text().splitlines():
                log.write_text(f"{log.read_text()}{write}\n")
                os.kill(os.getpid(), signal.SIGKILL)
