"""The values that go on top of the operator's: the shared options, and an entry for each GPU host."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from ....module_utils._model.errors import GpuError
from ....module_utils._model.nova import Service
from ....module_utils._nova_conf.merge import merged
from ....module_utils._nova_conf.options import NEWEST
from ..record import NOTHING, governed_types
from .records import EARLIER_FILTERS, Records, hosts_with_records, record_name
from .sections import Overrides, Sections
from .values import NOVA, Values, overlaid

_COMPUTES = ("conf", "overrides", "nova_compute")
_HOSTS = (*_COMPUTES, "hosts")
_NAME_IN_DAEMON_SET = 20  # the chart takes so many characters of the node's name, and appends a hyphen and a hash


class Overlay:
    def __init__(self, chart: str, values: Values, records: Records) -> None:
        self._chart, self._values, self._records = chart, values, records
        self.their_shared = Sections.of_chart(chart, values)

    def content(self) -> dict[str, Any]:
        conf: dict[str, Any] = {self._chart: self.shared} if self.shared else {}
        hosts = ((name, self._for_host(name)) for name in hosts_with_records(self._records))
        if ours := {name: overrides for name, overrides in hosts if overrides is not None}:
            conf["overrides"] = {"nova_compute": {"hosts": self._all_entries(ours)}}
        return {"conf": conf} if conf else {}

    @cached_property
    def shared(self) -> Overrides:
        """The chart gives these to every pod, nova-compute too."""
        wanted = self.their_shared.settings()
        their_filters = wanted.enabled_filters
        earlier_filters = self._records.get(EARLIER_FILTERS, NOTHING).filters or None
        in_effect = earlier_filters if their_filters is None else their_filters
        wanted = replace(wanted, enabled_filters=in_effect)
        for service in Service:
            wanted = merged(wanted, self._records.get(service.value, NOTHING), NEWEST)
        if wanted.enabled_filters == in_effect:
            wanted = replace(wanted, enabled_filters=their_filters)
        return self.their_shared.overrides_for(wanted)

    def theirs_for_host(self, name: str) -> Sections:
        return self.their_shared.below(self._their_overrides(name))

    def has_entry(self, name: str) -> bool:
        return name in self._their_entries or self._for_host(name) is not None

    def _for_host(self, name: str) -> Overrides | None:
        """None if the host needs no entry. One with an entry has only its own aliases, and not those of all pools."""
        record = self._records.get(record_name(Service.COMPUTE, name), NOTHING)
        if record == NOTHING:
            return None
        inherited = self.their_shared.below(self.shared).below(self._their_overrides(name))
        wanted, shared = merged(self.theirs_for_host(name).settings(), record, NEWEST), inherited.settings()
        overrides = inherited.overrides_for(
            replace(
                wanted,
                enabled_filters=shared.enabled_filters,
                pci_in_placement=wanted.pci_in_placement or shared.pci_in_placement,
            )
        )
        # The entry stays while its cards change, because other hosts' pods are replaced whenever one comes or goes.
        has_devices = record.device_specs or record.remove_device_specs or governed_types(record)
        return overrides if overrides or has_devices else None

    @cached_property
    def _their_entries(self) -> dict[str, Mapping[str, Any]]:
        entries = self._values.mapping_at(_COMPUTES).get("hosts") or []
        if not (isinstance(entries, list) and all(map(_has_plain_name, entries))):
            raise self._values.unreadable(_HOSTS, "a list of mappings that each have a name")
        by_name = {entry["name"]: entry for entry in entries}
        if len(by_name) < len(entries):
            raise self._values.unreadable(_HOSTS, "a list that has each host once")
        return by_name

    def _their_overrides(self, name: str) -> Mapping[str, Any]:
        conf = self._values.as_mapping(self._their_entries.get(name, {}).get("conf"), (*_HOSTS, name, "conf"))
        return self._values.as_mapping(conf.get(NOVA), (*_HOSTS, name, "conf", NOVA))

    def _all_entries(self, ours: Mapping[str, Overrides]) -> list[Mapping[str, Any]]:
        """Helm replaces a list as a whole, so the operator's entries are carried along."""
        entries = dict(self._their_entries)
        for name, overrides in ours.items():
            if name not in entries:
                self._require_room_for(name)
            entries[name] = overlaid(entries.get(name, {"name": name}), {"conf": {NOVA: overrides}})
        return list(entries.values())

    def _require_room_for(self, name: str) -> None:
        if self._values.mapping_at(_COMPUTES).get("labels"):
            raise GpuError(
                f"{self._values.origin} has overrides by label, and the chart gives none of them to a host with an "
                f"entry of its own. Add an entry for {name} to {'.'.join(_HOSTS)}, with the conf of its label, "
                "or with `conf: {}` if it has no such label."
            )
        if name[:_NAME_IN_DAEMON_SET].endswith("."):
            raise GpuError(
                f"The chart would name a DaemonSet after {name[:_NAME_IN_DAEMON_SET]!r}, which Kubernetes refuses "
                "because of its last dot. Use gpu_nova_deployer: files for this host, and select it by a label."
            )


def _has_plain_name(entry: object) -> bool:
    name = entry.get("name") if isinstance(entry, dict) else None
    return isinstance(name, str) and "{" not in name
