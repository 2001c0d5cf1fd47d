"""Finding the modules of the operator's tasks. Ansible would look only once a host is empty, and then end the run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ansible.errors import AnsibleError
from ansible.parsing.mod_args import ModuleArgsParser

from ...module_utils._model.errors import GpuError

_BLOCK_PARTS = ("block", "rescue", "always")


def require_known_modules(file: str, loader: Any, collections: Sequence[str]) -> None:
    try:
        _check(loader.load_from_file(file), collections)
    except AnsibleError as error:
        raise GpuError(f"gpu_maintain_tasks is {file}, which Ansible cannot run: {error.message}") from None


def _check(tasks: object, collections: Sequence[str]) -> None:
    for task in (each for each in tasks if isinstance(each, Mapping)) if isinstance(tasks, list) else ():
        own = task.get("collections") or []
        searched = [*([own] if isinstance(own, str) else own), *collections]
        if any(part in task for part in _BLOCK_PARTS):
            for part in _BLOCK_PARTS:
                _check(task.get(part), searched)
        else:
            ModuleArgsParser(task_ds=dict(task), collection_list=searched).parse()
