"""Kills the run before it confirms a move, or after it has rebooted a host, as KILLED_AT says.

A callback sees only whole tasks. But it is loaded before Ansible forks its workers, so it can wrap their methods.
"""

import os
import signal

from ansible.plugins.callback import CallbackBase

from ansible_collections.gpufleet.compute.plugins.plugin_utils._ansible.maintenance_target import AnsibleMaintenance
from ansible_collections.gpufleet.compute.plugins.plugin_utils._ansible.target import AnsibleTarget

_PLAYBOOK = os.getpid()
_METHODS = {"confirmation": (AnsibleMaintenance, "end_resize"), "return": (AnsibleTarget, "wait_for_heartbeat")}


def _kill(*arguments, **keywords):
    os.kill(_PLAYBOOK, signal.SIGKILL)
    os.kill(os.getpid(), signal.SIGKILL)


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "killer"

    def v2_playbook_on_start(self, playbook):
        setattr(*_METHODS[os.environ["KILLED_AT"]], _kill)
