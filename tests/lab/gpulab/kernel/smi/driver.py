"""nvidia-smi's lines to the imitated driver and to its caller, and the exit status for each refusal."""

import io
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any

Gpu = dict[str, Any]
Operations = Mapping[str, Callable[..., object]]

# Each call has a thread of its own.
OPERATIONS: ContextVar[Operations] = ContextVar("operations")
OUTPUT: ContextVar[io.StringIO] = ContextVar("output")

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
    return OPERATIONS.get()[operation](**arguments)


def say(*values: object, sep: str = " ") -> None:
    print(*values, sep=sep, file=OUTPUT.get())


def exit_status(refusal: object) -> int:
    return _EXIT_STATUSES.get(str(refusal), 255)
