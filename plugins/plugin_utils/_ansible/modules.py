"""Running many modules from one action. All use of Ansible's underscored interfaces for that is in this file."""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from types import ModuleType
from typing import Any

from ansible.errors import AnsibleConnectionFailure
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.utils.display import Display

from ...module_utils._cloud.call import Call
from ...module_utils._cloud.connection import HAS_OPENSTACKSDK, Cloud
from ...module_utils._model.data import to_data
from ...module_utils._model.errors import GpuError
from ...modules import gpu_cloud_info

Result = dict[str, Any]

_COLLECTION = "gpufleet.compute"


class UnreachableError(GpuError):
    """Ansible could not connect to the host."""


class Modules:
    """Each method raises a GpuError where the module fails. An argument that is None is left out."""

    def __init__(self, action: Any, task_vars: dict[str, Any], cloud: Callable[[], object]) -> None:
        self._action, self._task, self._task_vars, self._cloud = action, action._task, task_vars, cloud
        self.check_mode = bool(self._task.check_mode)
        self.changes = 0
        self._diffs: list[Any] = []
        self._warnings: list[Any] = []
        self._facts: Result = {}
        self._connection: Cloud | None = None

    def on_host(self, name: str, **arguments: Any) -> Result:
        name = _full_name(name)
        with self._connected():
            result = self._action._execute_module(
                module_name=name, module_args=self.with_defaults(name, arguments), task_vars=self._task_vars
            )
        return self.note(result)

    def through_action(self, name: str, **arguments: Any) -> Result:
        """For a module such as `copy` or `reboot`, which has a part that runs on the controller."""
        action, task = self._action, self._task.copy()
        task.action, task.diff = _full_name(name), self._task.diff and name != "ansible.builtin.copy"
        task.args = self.with_defaults(task.action, arguments)
        plugin = action._shared_loader_obj.action_loader.get(
            task.action,
            task=task,
            connection=action._connection,
            play_context=action._play_context,
            loader=action._loader,
            templar=action._templar,
            shared_loader_obj=action._shared_loader_obj,
        )
        with self._connected():
            result = plugin.run(task_vars=self._task_vars)
            action._remove_tmp_path(action._connection._shell.tmpdir)  # it may not have outlasted a reboot
        return self.note(result)

    def on_cloud(self, module: ModuleType, *, counts_as_change: bool = True, **arguments: Any) -> Result:
        with self.cloud_call(module, check_mode=self.check_mode, **arguments) as call:
            result: Result = module.work(call)
        if counts_as_change:
            self.note({"changed": result["changed"], "diff": to_data(result.get("diff"))})
        return result

    @contextlib.contextmanager
    def cloud_call(self, module: ModuleType, *, check_mode: bool, **arguments: Any) -> Iterator[Call]:
        """The call of a cloud module in this process, under the play's `environment`."""
        name = _full_name(module.__name__.rpartition(".")[2])
        arguments = self.with_defaults(name, {"cloud": self._cloud(), **arguments}, group=f"group/{_COLLECTION}.cloud")
        with _environment(task_environment(self._action)), call_here(self._action, module, arguments) as params:
            yield Call(params, check_mode, Display().warning)

    @contextlib.contextmanager
    def cloud(self) -> Iterator[Cloud]:
        """For the calls that only the roles make, and that no public module offers."""
        with self.cloud_call(gpu_cloud_info, check_mode=self.check_mode) as call:
            self._connection = self._connection or call.connect()
            self._connection.forget_failures()
            yield self._connection

    def with_defaults(self, name: str, arguments: Mapping[str, Any], group: str = "") -> Result:
        """The play's `module_defaults` apply as they would to a task of that module."""
        defaults = {key: value for layer in self._task.module_defaults or () for key, value in layer.items()}
        found: Result = {}
        for key in (group, _full_name(name)):
            found.update(self._action._templar.template(defaults[key]) if key in defaults else {})
        return found | {key: to_data(value) for key, value in arguments.items() if value is not None}

    def set_facts(self, facts: Mapping[str, Any]) -> None:
        self._facts.update(facts)

    def result(self, *, failed: bool) -> Result:
        """That of the whole task. Ansible prints a failed one whole, so that has no facts."""
        parts = {"diff": self._diffs, "warnings": self._warnings, "ansible_facts": None if failed else self._facts}
        return {"changed": bool(self.changes), **{key: value for key, value in parts.items() if value}}

    def note(self, result: Result) -> Result:
        """Take a result into that of the whole task."""
        self._warnings += result.get("warnings") or ()
        self._facts.update(result.get("ansible_facts") or {})
        if result.get("failed"):
            details = str(result.get("module_stderr") or "").strip().splitlines()[-1:]
            raise GpuError(" ".join([str(result.get("msg") or "The module gave no reason."), *details]))
        if result.get("changed"):
            self.changes += 1
            diff = result.get("diff") or []
            self._diffs += diff if isinstance(diff, list) else [diff]
        return result

    @contextlib.contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except AnsibleConnectionFailure as error:
            self._action._connection._shell.tmpdir = None  # or Ansible would connect again to remove it
            raise UnreachableError(str(error)) from error


def task_environment(action: Any) -> dict[str, str]:
    environment: dict[str, Any] = {}
    action._compute_environment_string(environment)
    return {str(name): str(value) for name, value in environment.items()}


@contextlib.contextmanager
def call_here(action: Any, module: ModuleType, arguments: Mapping[str, Any]) -> Iterator[Result]:
    """Give a cloud module's checked arguments, in the surroundings that it would have as a process of its own."""
    # Not validate_argument_spec, whose error prints the arguments, the password included.
    validator = ArgumentSpecValidator(module.ARGUMENTS, required_if=getattr(module, "REQUIRED_IF", None))
    # Through JSON as on the way to a module, which decrypts what came from a vault.
    checked = validator.validate(json.loads(json.dumps(arguments, default=str)))
    if checked.error_messages:
        raise GpuError(f"{_full_name(module.__name__.rpartition('.')[2])}: {checked.errors.msg}")
    # A local module starts beside its playbook, and openstacksdk notes on import that clouds.yaml may be there.
    with contextlib.chdir(action._loader.get_basedir()):
        if HAS_OPENSTACKSDK:
            importlib.reload(sys.modules["openstack.config.loader"])
        yield checked.validated_parameters


@contextlib.contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def _full_name(name: str) -> str:
    return name if "." in name else f"{_COLLECTION}.{name}"
