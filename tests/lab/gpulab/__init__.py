"""Simulated GPU hosts under a real OpenStack control plane. docs/reference/lab.md is the manual."""

from __future__ import annotations

import importlib

# The imitated commands import this package on every call, so it loads nothing until asked: not even `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from gpulab.errors import LabError
    from gpulab.handle import Host
    from gpulab.site import Site
    from gpulab.waiting import wait_for

__all__ = ["Host", "LabError", "Site", "wait_for"]

_HOMES = {"Host": "handle", "LabError": "errors", "Site": "site", "wait_for": "waiting"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
