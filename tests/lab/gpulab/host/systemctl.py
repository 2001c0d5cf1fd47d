"""systemctl, for the host's stand-in service manager."""

import argparse
import fnmatch
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from gpulab.errors import LabError
from gpulab.host.command_line import Parser, answer
from gpulab.host.journalctl import unit_name

_EXIT_NOT_ACTIVE, _EXIT_NOT_INSTALLED = 3, 5

Manager = Mapping[str, Callable[..., Any]]


def systemctl(manager: Manager, arguments: list[str]) -> str:
    parser = Parser("systemctl")
    parser.add_argument("verb", choices=_VERBS)
    parser.add_argument("units", nargs="*")
    parser.add_argument("-p", "--property", action="append", default=[])
    parser.add_argument("-t", "--type")
    for flags in ("--value", "--now", "-q --quiet", "-a --all", "-l --full", "--no-pager", "--no-legend", "--plain"):
        parser.add_argument(*flags.split(), action="store_true")
    options = parser.parse_intermixed_args(arguments)
    try:
        return _VERBS[options.verb](manager, options, _expand(manager, options.units))
    except LabError as error:
        code = _EXIT_NOT_INSTALLED if str(error).endswith("not found.") else 1
        return answer(code, [], f"Failed to {options.verb} {' '.join(options.units)}: {error}\n")


def _expand(manager: Manager, patterns: list[str]) -> list[str]:
    return [
        name
        for pattern in patterns
        for name in (fnmatch.filter(manager["units"](), pattern) if "*" in pattern else [unit_name(pattern)])
    ]


def _show(manager: Manager, options: argparse.Namespace, units: list[str]) -> str:
    """Like systemd, print properties in an order of its own, whatever order they were asked in."""
    wanted, lines = {name for names in options.property for name in names.split(",")}, []
    for index, unit in enumerate(units):
        if index:
            lines.append("")
        for name, value in manager["show"](unit).items():
            if name in wanted or not wanted:
                lines.append(str(value) if options.value else f"{name}={value}")
    return answer(0, lines)


def _change(manager: Manager, options: argparse.Namespace, units: list[str]) -> str:
    for unit in units:
        manager[options.verb](unit)
        if options.now and options.verb in ("enable", "disable"):
            manager["start" if options.verb == "enable" else "stop"](unit)
    return answer(0, [])


def _reset_failed(manager: Manager, options: argparse.Namespace, units: list[str]) -> str:
    return _change(manager, options, units or manager["units"]())


def _test(
    name: str, expected: str, failure: int, manager: Manager, options: argparse.Namespace, units: list[str]
) -> str:
    states = [manager["show"](unit)[name] or "not-found" for unit in units]
    return answer(0 if expected in states else failure, [] if options.quiet else states)


def _list_units(manager: Manager, options: argparse.Namespace, units: list[str]) -> str:
    lines = []
    for unit in units if options.units else manager["units"]():
        shown = manager["show"](unit)
        if shown["LoadState"] == "loaded" and (options.all or shown["ActiveState"] != "inactive"):
            lines.append(
                " ".join(shown[name] for name in ("Id", "LoadState", "ActiveState", "SubState", "Description"))
            )
    return answer(0, lines)


def _is_system_running(manager: Manager, options: argparse.Namespace, units: list[str]) -> str:
    state = manager["system-state"]()
    return answer(int(state != "running"), [state])


_VERBS: dict[str, Callable[[Manager, argparse.Namespace, list[str]], str]] = {
    **dict.fromkeys(("start", "stop", "restart", "enable", "disable"), _change),
    "show": _show,
    "reset-failed": _reset_failed,
    "is-active": partial(_test, "ActiveState", "active", _EXIT_NOT_ACTIVE),
    "is-failed": partial(_test, "ActiveState", "failed", 1),
    "is-enabled": partial(_test, "UnitFileState", "enabled", 1),
    "is-system-running": _is_system_running,
    "list-units": _list_units,
    "daemon-reload": lambda manager, options, units: answer(0, []),
}
