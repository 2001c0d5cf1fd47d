"""nvidia-smi's line to the imitated driver, and the exit status for each of the driver's refusals."""

from typing import Any

from gpulab import control

Gpu = dict[str, Any]

INVALID_ARGUMENT = "Invalid Argument"
NOT_FOUND = "Not Found"
_EXIT_STATUSES = {
    INVALID_ARGUMENT: 2,
    "Not Supported": 3,
    NOT_FOUND: 6,
    "In use by another client": 19,
    "Insufficient Resources": 23,
}


def ask(operation: str, **arguments: object) -> Any:
    return control.call(control.INSIDE / control.KERNEL, operation, **arguments)


def exit_status(refusal: object) -> int:
    return _EXIT_STATUSES.get(str(refusal), 255)
