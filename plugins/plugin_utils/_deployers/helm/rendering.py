"""A change as the collection's values files, for either of the two ways in which the charts are deployed."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ....module_utils._model.errors import GpuError
from ....module_utils._model.nova import NovaChange, Service
from ....module_utils._nova_conf import options
from ....module_utils._nova_conf.ini import Entry
from ....module_utils._nova_conf.lines import is_gpu_option
from ....module_utils._nova_conf.validation import validated
from ..change import DeployerChange, Files, Inputs, Running, Warn
from ..command_line import concerns_nova, concerns_placement
from ..record import NOTHING, advance
from ..yaml_text import value_at
from .checks import first_unexplained, require_reachable
from .overlay import Overlay
from .records import EARLIER_FILTERS, Records, compose, parse_records, record_name
from .values import NOVA, PLACEMENT, Values, dump

_OLDEST_NOVA = 26  # one file serves hosts of several releases, and from this one on they spell the options alike
_NODE_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?")
_SHARED_RESTART = "The charts give the shared options to every pod, so every nova-compute restarts too. Guests run on."
_ENTRY_RESTART = (
    "Its entry in the list of hosts comes or goes, so Helm also replaces the nova-compute pods of all hosts that have "
    "no entry. Guests run on."
)
_MANY_ENTRIES = 40  # each adds about 17 KiB to the stored release
_RELEASE_TOO_LARGE = (
    "The values have entries for {count} hosts. From about 45, the release no longer fits the Secret in which Helm "
    "keeps it, and the upgrade fails. Use Helm's SQL storage, or gpu_nova_deployer: files with overrides by label."
)


@dataclass(frozen=True, kw_only=True)
class Layout:
    """Where a deployer keeps each chart's values. Each function takes the chart's name."""

    their_values: Callable[[Inputs, str], Values]
    own_file: Callable[[str], str]
    own_content: Callable[[str, dict[str, Any]], dict[str, Any]]


def charts_of(wanted: DeployerChange) -> list[str]:
    """Those to deploy, in order."""
    return [chart for chart, concerns in ((PLACEMENT, concerns_placement), (NOVA, concerns_nova)) if concerns([wanted])]


def render_charts(layout: Layout, wanted: DeployerChange, inputs: Inputs, warn: Warn) -> Files:
    if wanted.major < _OLDEST_NOVA:
        raise GpuError(f"Values are written for Nova {_OLDEST_NOVA} (Zed) and later. Use gpu_nova_deployer: files.")
    files = {}
    for chart in charts_of(wanted):
        path = layout.own_file(chart)
        services = [each for each in wanted.services if (each.service is Service.PLACEMENT) == (chart == PLACEMENT)]
        values, earlier = layout.their_values(inputs, chart), parse_records(path, inputs.read(path))
        before = Overlay(chart, values, earlier)
        if wanted.drops_block and before.theirs_for_host(wanted.destination.name).may_offer_devices():
            warn(f"The host's entry stays in {path}, because {values.origin} would otherwise offer the cards again.")
            wanted = replace(wanted, drops_block=False)
        records = _advanced(earlier, wanted, services)
        after = Overlay(chart, values, records)
        for running in services:
            _check(wanted, running, after, earlier=earlier, records=records, path=path)
        content = after.content()
        files[path] = compose(path, records, dump(layout.own_content(chart, content)))
        entries = _entries(content)
        if len(entries) > _MANY_ENTRIES and entries[-1]["name"] == wanted.destination.name:  # once for all hosts
            warn(_RELEASE_TOO_LARGE.format(count=len(entries)))
        if chart == NOVA and records != earlier:
            for warning in _restarts(wanted, before, after):
                warn(warning)
    return files


def shown_options(content: Mapping[str, Any]) -> str:
    """The GPU options among a chart's values. The operator's entries may hold passwords."""
    entries = _entries(content)
    shown: dict[str, Any] = {}
    for name, values in (("shared", content), *((f"host {entry.get('name')}", entry) for entry in entries)):
        sections = value_at(values, ("conf", NOVA)) or value_at(values, ("conf", PLACEMENT))
        for section, by_name in sections.items() if isinstance(sections, dict) else ():
            for option, value in by_name.items() if isinstance(by_name, dict) else ():
                if is_gpu_option(Entry(name, 0, 0, str(section), str(option), "")):
                    shown.setdefault(name, {}).setdefault(section, {})[option] = value
    return dump(shown)


def _entries(content: Mapping[str, Any]) -> list[dict[str, Any]]:
    hosts = value_at(content, ("conf", "overrides", "nova_compute", "hosts"))
    return [entry for entry in hosts if isinstance(entry, dict)] if isinstance(hosts, list) else []


def _advanced(earlier: Records, wanted: DeployerChange, services: Sequence[Running]) -> dict[str, NovaChange]:
    records = dict(earlier)
    for running in services:
        name = record_name(running.service, wanted.destination.name)
        previous = earlier.get(name, NOTHING)
        records[name] = advance(previous, wanted, running)
        # While the pools add no filter, the scheduler shows the list that it has without them.
        adds_filters = set(previous.filters) - set(earlier.get(EARLIER_FILTERS, NOTHING).filters)
        if running.service is Service.SCHEDULER and records[name].filters and not adds_filters:
            in_effect = running.settings.enabled_filters or options.default_filters(wanted.major)
            records[EARLIER_FILTERS] = validated(NovaChange(filters=in_effect), wanted.major)
    return {name: record for name, record in records.items() if record != NOTHING}


def _check(
    wanted: DeployerChange, running: Running, overlay: Overlay, *, earlier: Records, records: Records, path: str
) -> None:
    host, is_compute = wanted.destination.name, running.service is Service.COMPUTE
    name = record_name(running.service, host)
    if name not in records:
        return
    if is_compute and not _NODE_NAME.fullmatch(host):
        raise GpuError(
            f"{host} is no name of a Kubernetes node. Set gpu_nova_deployer_host to its label kubernetes.io/hostname."
        )
    theirs = overlay.theirs_for_host(host) if is_compute else overlay.their_shared
    require_reachable(records[name], running, theirs)
    api = records.get(Service.API.value, NOTHING)
    if name not in earlier and (setting := first_unexplained(records[name], running, theirs, api)):
        raise GpuError(
            f"The pod has {setting}, which {theirs.values.origin} does not give it, so it would be lost. Add it there, "
            f"or if it is meant to go, deploy first. If an earlier run wrote it, restore {path}."
        )


def _restarts(wanted: DeployerChange, before: Overlay, after: Overlay) -> Iterator[str]:
    if before.shared != after.shared:
        yield _SHARED_RESTART
    host = wanted.destination.name
    if before.has_entry(host) != after.has_entry(host):
        yield _ENTRY_RESTART
