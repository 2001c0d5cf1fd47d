"""Prints a line for each run of a module, on a host or on the controller. Each item of a loop and each retry is one."""

from ansible.plugins.callback import CallbackBase

# These only steer Ansible itself.
_NO_MODULES = {"assert", "debug", "fail", "include_role", "include_tasks", "set_fact", "validate_argument_spec"}


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "module_runs"

    def _count(self, result):
        name = result._task.action.rpartition(".")[2]
        if name not in _NO_MODULES:
            self._display.display(f"MODULE RUN {name}")

    def _count_task(self, result, ignore_errors=False):
        if "results" not in result._result:
            self._count(result)

    v2_runner_on_ok = v2_runner_on_failed = _count_task
    v2_runner_item_on_ok = v2_runner_item_on_failed = v2_runner_retry = _count
