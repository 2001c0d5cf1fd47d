"""Refusals where a pod runs with settings that the values do not show, or cannot change."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import PurePosixPath

from ....module_utils._model.errors import GpuError
from ....module_utils._model.nova import NovaChange, OptionLine, Service, Settings
from ....module_utils._nova_conf import options
from ....module_utils._nova_conf.ini import Entry
from ....module_utils._nova_conf.merge import merged
from ....module_utils._nova_conf.options import Option
from ....module_utils._nova_conf.values import items_of
from ..block import inert_json
from ..change import Running
from ..record import REPEATED, governed_types, supersedes
from .sections import Sections, lines_by_option

_FILES_FROM_VALUES = ("nova.conf", "placement.conf")


def require_reachable(record: NovaChange, running: Running, theirs: Sections) -> None:
    """Neither Jinja nor a file that the pod reads after nova.conf may have the last word on what the pools set."""
    for option in _governed_options(record):
        theirs.require_readable(option)
        for line in _lines_of(option, running, from_values=False):
            if option not in REPEATED or any(supersedes(record, option, item) for item in items_of(line.value or "")):
                raise GpuError(
                    f"The pod's {PurePosixPath(line.file).name} sets {line.name}, which the pools must change. "
                    f"Move that line to {theirs.values.origin}, and deploy it first."
                )


def first_unexplained(record: NovaChange, running: Running, theirs: Sections, api: NovaChange) -> str | None:
    """A setting of the pod's that the operator's values do not give it. Every pod inherits the aliases in `api`."""
    typed = theirs.settings()
    for option, lines in ((options.DEVICE_SPEC, typed.device_specs), (options.ALIAS, typed.aliases)):
        if running.service not in option.users or not theirs.is_readable(option):
            continue
        shown = [item for line in lines for item in items_of(line)]
        for line in _lines_of(option, running, from_values=True):
            for item in items_of((line.value or "").replace(r"\$", "$").replace("$$", "$")):
                is_of_a_pool = option is options.ALIAS and any(supersedes(each, option, item) for each in (record, api))
                if item not in shown and not is_of_a_pool:
                    return f"{line.name} = {inert_json(item)}"
    has_types = running.service is Service.COMPUTE and _lines_of(options.ENABLED_MDEV_TYPES, running, from_values=True)
    if has_types and theirs.is_readable(options.ENABLED_MDEV_TYPES):
        lost = {each.type for each in running.settings.mdev_types} - {each.type for each in typed.mdev_types}
        return f"the mdev type {min(lost)}" if lost else None
    return None


def _governed_options(record: NovaChange) -> Iterator[Option]:
    """Placement's limits are not among them, because the operator's own are left alone."""
    setting = lines_by_option(merged(Settings(), record, options.NEWEST))
    yield from (option for option in setting if option not in options.PLACEMENT_LIMITS)
    if record.filters:
        yield options.ENABLED_FILTERS
    if record.remove_device_specs:
        yield options.DEVICE_SPEC
    if record.remove_aliases:
        yield options.ALIAS
    for name in governed_types(record):
        yield from (options.ENABLED_MDEV_TYPES, *(option.of_type(name) for option in options.MDEV_OPTIONS))


def _lines_of(option: Option, running: Running, *, from_values: bool) -> list[OptionLine]:
    return [
        line
        for line in running.lines
        if option.is_set_by(Entry(line.file, 0, 0, line.section, line.name, ""))
        and (PurePosixPath(line.file).name in _FILES_FROM_VALUES) == from_values
    ]
