"""What every module's main() shares."""

from __future__ import annotations

from typing import Any, Callable

from ansible.module_utils.basic import AnsibleModule

from ._model.data import to_data
from ._model.errors import GpuError


def run_module(module: AnsibleModule, work: Callable[[AnsibleModule], dict[str, Any]]) -> None:
    """Exit with what `work` returns, which may hold the model's values, or fail with its message."""
    try:
        result = work(module)
    except GpuError as error:
        module.fail_json(msg=str(error))
    else:
        module.exit_json(**to_data(result))
