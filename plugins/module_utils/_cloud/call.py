"""One call of a cloud module, which runs either as a module or inside the controller's own process."""

from __future__ import annotations

import logging
from dataclasses import dataclass
from typing import Any, Callable

from ansible.module_utils.basic import AnsibleModule

from .._module import run_module
from .connection import Cloud, connect

CLOUD_ARGUMENTS = {
    "cloud": {"type": "raw", "required": True, "no_log": True},
    "api_timeout": {"type": "float", "default": 60},
}


@dataclass(frozen=True, repr=False)
class Call:
    params: dict[str, Any]
    check_mode: bool
    warn: Callable[[str], None]

    def connect(self) -> Cloud:
        logging.disable()  # the libraries' warnings quote settings, and would reach stderr or Ansible's log
        return connect(self.params["cloud"], self.params["api_timeout"])


def run_cloud_module(module: AnsibleModule, work: Callable[[Call], dict[str, Any]]) -> None:
    """Run `work`, having removed the `cloud` option from all that the module will print.

    Ansible masks every value of a no_log option wherever it occurs, so a user named admin or a password of 1234
    would corrupt names and UUIDs in the result. Nothing in this package quotes the option, so masking can end here.
    """
    call = Call(dict(module.params), module.check_mode, module.warn)
    module.params["cloud"] = "VALUE_SPECIFIED_IN_NO_LOG_PARAMETER"
    module.no_log_values.clear()
    run_module(module, lambda _: work(call))
