"""Nova's GPU options as they were typed, mistakes included, for the files that the lab's services read."""

from collections.abc import Sequence
from typing import NamedTuple

from gpulab.replica.snapshot import Json

NOVA_CONF = "/etc/nova/nova.conf"
COMPUTE_CONF = "/etc/nova/nova-compute.conf"
PLACEMENT_CONF = "/etc/placement/placement.conf"

_FILTER_OPTIONS = ("enabled_filters", "scheduler_default_filters")
_NOVAS_FILTERS = {
    *("AggregateImagePropertiesIsolation", "AggregateInstanceExtraSpecsFilter", "AggregateIoOpsFilter"),
    *("AggregateMultiTenancyIsolation", "AggregateNumInstancesFilter", "AggregateTypeAffinityFilter"),
    *("AllHostsFilter", "ComputeCapabilitiesFilter", "ComputeFilter", "DifferentHostFilter", "ImagePropertiesFilter"),
    *("IoOpsFilter", "IsolatedHostsFilter", "JsonFilter", "MetricsFilter", "NUMATopologyFilter", "NumInstancesFilter"),
    *("PciPassthroughFilter", "SameHostFilter", "ServerGroupAffinityFilter", "ServerGroupAntiAffinityFilter"),
    "SimpleCIDRAffinityFilter",
}


class _Line(NamedTuple):
    section: str
    name: str
    value: str


def additions(nova: Json | None, notes: list[str]) -> dict[str, str]:
    """By file, the text to append."""
    services = {service["service"]: service for service in (nova["services"] if nova else ())}
    for name, service in services.items():
        if service.get("error"):
            notes.append(f"The settings of {name} were not read, so it has the lab's own.")
        elif service.get("stale") or service.get("restart_pending"):
            notes.append(f"Its {name} service ran with older settings than its files. The replica's has read them.")
    lines = {name: [_line(each) for each in service["lines"]] for name, service in services.items()}
    compute, shared = lines.get("compute", []), _control_lines(lines, services, notes)
    if shared is None:
        shared = compute
    by_file = {
        NOVA_CONF: [_with_known_filters(line, notes) for line in shared],
        COMPUTE_CONF: [line for line in compute if line not in shared],
        PLACEMENT_CONF: lines.get("placement", []),
    }
    return {path: _text(own) for path, own in by_file.items() if own}


def _line(line: Json) -> _Line:
    # The value of a misspelt option does not leave the site, and Nova would not read it.
    return _Line(line["section"], line["name"], "withheld" if line["value"] is None else line["value"])


def _control_lines(lines: dict[str, list[_Line]], services: Json, notes: list[str]) -> list[_Line] | None:
    """The lab's API, scheduler and conductor share a file, so it has the API's lines and the scheduler's filters."""
    present = [name for name in ("api", "scheduler", "conductor") if name in lines]
    if not present:
        return None
    first, scheduler = lines[present[0]], lines.get("scheduler", lines[present[0]])
    if len({services[name]["settings"]["pci_in_placement"] for name in present}) > 1:
        notes.append(f"Its services differ in pci_in_placement. In the replica, all follow the {present[0]} service.")
    if first == scheduler:
        return first
    filters = [line for line in scheduler if line.name in _FILTER_OPTIONS]
    return [line for line in first if line.name not in _FILTER_OPTIONS] + filters


def _with_known_filters(line: _Line, notes: list[str]) -> _Line:
    names = [name.strip() for name in line.value.split(",") if name.strip()] if line.name in _FILTER_OPTIONS else []
    unknown = [name for name in names if name not in _NOVAS_FILTERS]
    if not unknown:
        return line
    notes.append(f"The lab's scheduler does without {', '.join(unknown)}.")
    return line._replace(value=",".join(name for name in names if name in _NOVAS_FILTERS))


def _text(lines: Sequence[_Line]) -> str:
    rows, section = [], None
    for line in lines:
        if line.section != section:
            section = line.section
            rows += ["", f"[{section}]"]
        rows.append(f"{line.name} = {line.value}".replace("\n", "\n    "))
    return "\n".join(rows) + "\n"
