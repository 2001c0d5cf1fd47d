"""Prints a line for each run of a module, on a host or against the cloud.

A callback sees only whole tasks. But it is loaded before Ansible forks its workers, so it can wrap the modules.
"""

from ansible.plugins.callback import CallbackBase
from ansible.utils.display import Display

from ansible_collections.gpufleet.compute.plugins.plugin_utils._ansible.modules import Modules


def _counting(call):
    def count_and_call(modules, module, **arguments):
        Display().display(f"MODULE RUN {getattr(module, '__name__', module).rpartition('.')[2]}")
        return call(modules, module, **arguments)

    return count_and_call


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "module_runs"

    def v2_playbook_on_start(self, playbook):
        for name in ("on_host", "through_action", "cloud_call"):
            setattr(Modules, name, _counting(getattr(Modules, name)))
