"""Reading the value of one variable. Each function returns it in a single spelling, or says what would work."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping
from pathlib import Path

import yaml
from ansible.module_utils.parsing.convert_bool import boolean

from ...module_utils._model.address import parse_address
from ...module_utils._model.errors import GpuError
from ...module_utils._model.nova import Service
from ...module_utils._model.release import parse_release
from ...module_utils._model.wording import suggest
from ...module_utils._nova_conf.discovery import parse_config_files
from .._audit.policy import parse_acceptances, parse_fail_on
from .._config.moves import Move
from .._fleet.survey import Survey
from .._repair.plan import parse_selection

ALL_AT_ONCE = "100%"

_SECONDS_IN = {"s": 1, "m": 60, "h": 3600}
_DURATION = re.compile(r"(\d{1,9}(?:\.\d{1,9})?) *(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?)")
_LONGEST_WAIT = 2_000_000  # Python cannot wait much longer for a process
_LONGEST_SMI_WAIT = 120


def text(name: str, typed: object) -> str:
    if type(typed) not in (str, int):
        raise GpuError(f"{name} must be text, and YAML read it as {_kind(typed)}. Put it in quotes.")
    return str(typed).strip()


def _kind(typed: object) -> str:
    """A list or a mapping is not quoted, because it may hold a password."""
    if isinstance(typed, Mapping):
        return "a mapping"
    return "a list" if isinstance(typed, list) else repr(typed)


def switch(name: str, typed: object) -> bool:
    try:
        return bool(boolean(typed))
    except TypeError:
        raise GpuError(f"{name} is {typed!r}. Set it to true or false.") from None


def switch_or_auto(name: str, typed: object) -> bool:
    try:
        return switch(name, typed)
    except GpuError:
        raise GpuError(f"{name} is {typed!r}. Use auto, true or false.") from None


def seconds(name: str, typed: object) -> int:
    """A unit is refused, as it is in the arguments of modules."""
    word = str(typed).strip().lower().removesuffix(".0")
    if re.fullmatch(r"[0-9]{1,9}", word) and 0 < int(word) <= _LONGEST_WAIT:
        return int(word)
    if duration := _DURATION.fullmatch(word):
        meant = round(float(duration[1]) * _SECONDS_IN[duration[2][0]])
        if 0 < meant <= _LONGEST_WAIT:
            raise GpuError(f"{name} is {typed!r}. It counts seconds and takes no unit, so write {meant}.")
    raise GpuError(f"{name} is {typed!r}. Give a whole number of seconds from 1 to {_LONGEST_WAIT}, such as 300.")


def smi_seconds(name: str, typed: object) -> int:
    if (value := seconds(name, typed)) > _LONGEST_SMI_WAIT:
        raise GpuError(
            f"{name} is {typed!r}. Give at most {_LONGEST_SMI_WAIT}, since a change of the cards waits for it."
        )
    return value


def state(name: str, typed: object) -> str:
    word, choices = text(name, typed).lower(), ("present", "absent")
    if word not in choices:
        raise GpuError(f"{name} is {typed!r}. {suggest(word, choices)}")
    return word


def batches(name: str, typed: object) -> list[int | str]:
    """The value of a play's `serial`."""
    sizes: list[int | str] = []
    for entry in typed if isinstance(typed, list) else [typed]:
        word = str(entry).replace(" ", "").lower()
        if re.fullmatch(r"all|0|-\d+", word):
            sizes.append(ALL_AT_ONCE)
        elif size := re.fullmatch(r"([0-9]{1,9})(%?)", word):
            sizes.append(f"{int(size[1])}%" if size[2] else int(size[1]))
        else:
            raise GpuError(
                f"{name} is {typed!r}. Give a number of hosts such as 1, a share such as 25%, or a list of those."
            )
    return sizes or [ALL_AT_ONCE]


def share(name: str, typed: object) -> str:
    """A bare number is refused, since 1 could mean one card, one percent or all."""
    percent = re.fullmatch(r"([0-9]{1,3}) *%", str(typed).strip())
    if not percent or int(percent[1]) > 100:
        raise GpuError(f"{name} is {typed!r}. Give a whole percentage from 0% to 100% with its % sign, such as 25%.")
    return f"{int(percent[1])}%"


def cloud(name: str, typed: object) -> object:
    if isinstance(typed, Mapping):
        return typed
    if not isinstance(typed, str):
        raise GpuError(f"{name} must be a name from clouds.yaml, or a mapping like an entry of that file.")
    return typed


def path(name: str, typed: object) -> str:
    try:
        return str(Path(text(name, typed)).expanduser().absolute())
    except RuntimeError:
        raise GpuError(f"{name} is {typed!r}, and that home folder does not exist. Give the whole path.") from None


def program(name: str, typed: object) -> str:
    """A name without a folder is looked up in PATH."""
    word = text(name, typed)
    if not word.isprintable():
        raise GpuError(f"{name} is {typed!r}. Give the name or the path of one program.")
    return path(name, word) if "/" in word else word


def host_folder(name: str, typed: object) -> str:
    folder = text(name, typed)
    if not folder.startswith("/") or not folder.isprintable():
        raise GpuError(f"{name} is {typed!r}. Give the whole path of a folder on the host, starting with /.")
    return posixpath.normpath(folder)


def paths(name: str, typed: object) -> list[str]:
    return [path(name, entry) for entry in names(name, typed)]


def names(name: str, typed: object) -> list[str]:
    """A list, one name, or text with commas."""
    entries = typed if isinstance(typed, list) else typed.split(",") if isinstance(typed, str) else [typed]
    for entry in entries:
        if entry is None or isinstance(entry, (bool, list, Mapping)):
            raise GpuError(f"{name} has {entry!r} where a name belongs. Give a list of names, and quote each.")
    return list(dict.fromkeys(str(entry).strip() for entry in entries if str(entry).strip()))


def addresses(name: str, typed: object) -> list[str]:
    entries = typed if isinstance(typed, list) else str(typed or "").replace(",", " ").split()
    try:
        return [parse_address(entry) for entry in entries]
    except GpuError as error:
        raise GpuError(f"{name} has a bad entry. {error}") from None


def release(name: str, typed: object) -> str:
    try:
        return str(parse_release(typed))
    except GpuError as error:
        raise GpuError(f"{name} is wrong: {error}") from None


def config_files(name: str, typed: object) -> object:
    try:
        return parse_config_files(typed, list(Service))
    except GpuError as error:
        raise GpuError(f"{name} is wrong: {error}") from None


def deployer(name: str, typed: object) -> str:
    return Survey("", deployer=text(name, typed)).named_deployer


def fail_on(name: str, typed: object) -> str:
    parse_fail_on(str(typed))
    return str(typed).strip().lower()


def acceptances(name: str, typed: object) -> list[dict[str, str | None]]:
    return [each.as_typed() for each in parse_acceptances(typed if isinstance(typed, list) else [typed])]


def repairs(name: str, typed: object) -> list[str]:
    return sorted(parse_selection(names(name, typed)))


def moves(name: str, typed: object) -> tuple[Move, ...]:
    """A list, or text such as `live,cold` or `[live, cold]`, which is what -e NAME=… gives."""
    words = re.findall(r"[^\s,'\"\[\]]+", typed) if isinstance(typed, str) else names(name, typed)
    known = [move.value for move in Move]
    for word in words:
        if word.lower() not in known:
            raise GpuError(f"{name} has {word!r}. {suggest(word, known)}")
    return tuple(dict.fromkeys(Move(word.lower()) for word in words))


def task_file(name: str, typed: object) -> str:
    """Ansible would find a mistake in it only once the first host is empty."""
    file = path(name, typed)
    try:
        tasks = yaml.compose(Path(file).read_bytes())
    except OSError as error:
        raise GpuError(f"{name} is {file}, which cannot be read: {error.strerror}.") from None
    except yaml.YAMLError as error:
        place = f", at line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        raise GpuError(f"{name} is {file}, which is no valid YAML{place}.") from None
    if not (isinstance(tasks, yaml.SequenceNode) and all(isinstance(each, yaml.MappingNode) for each in tasks.value)):
        raise GpuError(f"{name} is {file}, which is no list of tasks.")
    if any(key.value == "hosts" for task in tasks.value for key, _ in task.value):
        raise GpuError(f"{name} is {file}, which is a playbook. Give a file that has only its tasks.")
    return file
