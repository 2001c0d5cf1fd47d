"""systemctl, for the host's stand-in service manager."""

import argparse
import fnmatch
import sys
from collections.abc import Callable
from typing import Any

from gpulab import control
from gpulab.errors import LabError
from gpulab.tools.journalctl import unit_name

_EXIT_NOT_ACTIVE, _EXIT_NOT_INSTALLED = 3, 5


def main() -> int:
    parser = argparse.ArgumentParser(prog="systemctl")
    parser.add_argument("verb", choices=_VERBS)
    parser.add_argument("units", nargs="*")
    parser.add_argument("-p", "--property", action="append", default=[])
    parser.add_argument("-t", "--type")
    for flags in ("--value", "--now", "-q --quiet", "-a --all", "-l --full", "--no-pager", "--no-legend", "--plain"):
        parser.add_argument(*flags.split(), action="store_true")
    options = parser.parse_intermixed_args()
    try:
        return _VERBS[options.verb](options, _expand(options.units))
    except LabError as error:
        print(f"Failed to {options.verb} {' '.join(options.units)}: {error}", file=sys.stderr)
        return _EXIT_NOT_INSTALLED if str(error).endswith("not found.") else 1


def _ask(operation: str, **arguments: object) -> Any:
    return control.call(control.INSIDE / control.SYSTEMD, operation, **arguments)


def _expand(patterns: list[str]) -> list[str]:
    return [
        name
        for pattern in patterns
        for name in (fnmatch.filter(_ask("units"), pattern) if "*" in pattern else [unit_name(pattern)])
    ]


def _show(options: argparse.Namespace, units: list[str]) -> int:
    """Like systemd, print properties in an order of its own, whatever order they were asked in."""
    wanted = {name for names in options.property for name in names.split(",")}
    for index, unit in enumerate(units):
        if index:
            print()
        for name, value in _ask("show", name=unit).items():
            if name in wanted or not wanted:
                print(value if options.value else f"{name}={value}")
    return 0


def _change(options: argparse.Namespace, units: list[str]) -> int:
    for unit in units:
        _ask(options.verb, name=unit)
        if options.now and options.verb in ("enable", "disable"):
            _ask("start" if options.verb == "enable" else "stop", name=unit)
    return 0


def _reset_failed(options: argparse.Namespace, units: list[str]) -> int:
    return _change(options, units or _ask("units"))


def _test(name: str, expected: str, failure: int) -> Callable[[argparse.Namespace, list[str]], int]:
    def run(options: argparse.Namespace, units: list[str]) -> int:
        states = [_ask("show", name=unit)[name] or "not-found" for unit in units]
        if not options.quiet:
            print(*states, sep="\n")
        return 0 if expected in states else failure

    return run


def _list_units(options: argparse.Namespace, units: list[str]) -> int:
    for unit in units if options.units else _ask("units"):
        shown = _ask("show", name=unit)
        if shown["LoadState"] == "loaded" and (options.all or shown["ActiveState"] != "inactive"):
            print(*(shown[name] for name in ("Id", "LoadState", "ActiveState", "SubState", "Description")))
    return 0


def _is_system_running(options: argparse.Namespace, units: list[str]) -> int:
    print(state := _ask("system-state"))
    return int(state != "running")


_VERBS: dict[str, Callable[[argparse.Namespace, list[str]], int]] = {
    **dict.fromkeys(("start", "stop", "restart", "enable", "disable"), _change),
    "show": _show,
    "reset-failed": _reset_failed,
    "is-active": _test("ActiveState", "active", _EXIT_NOT_ACTIVE),
    "is-failed": _test("ActiveState", "failed", 1),
    "is-enabled": _test("UnitFileState", "enabled", 1),
    "is-system-running": _is_system_running,
    "list-units": _list_units,
    "daemon-reload": lambda options, units: 0,
}
