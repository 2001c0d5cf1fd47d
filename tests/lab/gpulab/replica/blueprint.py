"""All that is decided before a replica starts: which hosts it has, and what each is made of."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from gpulab.errors import LabError
from gpulab.replica import hardware, host_files, nova_settings
from gpulab.replica.snapshot import Json

MOST_HOSTS = 8
MOST_GUESTS = 200
_NO_CLOUD: Json = {key: [] for key in ("providers", "hypervisors", "flavors", "servers", "migrations")} | {"unread": {}}


@dataclass
class HostCopy:
    name: str  # in the replica's inventory
    record: Json
    root: Json | None  # its provider in the snapshot
    entry: Json = field(default_factory=dict)  # in the site file
    settings: dict[str, str] = field(default_factory=dict)

    @property
    def facts(self) -> Json:
        return dict(self.record["facts"] or {"cards": [], "functions": [], "libvirt": {"domains": []}})

    @property
    def domains(self) -> list[Json]:
        return list(self.facts["libvirt"]["domains"])

    @property
    def services(self) -> list[Json]:
        return list(self.record["nova"]["services"]) if self.record["nova"] else []


@dataclass
class Blueprint:
    hosts: list[HostCopy]
    cloud: Json
    notes: list[str]  # what the replica does not reproduce

    @property
    def site(self) -> Json:
        return {"hosts": {host.name: host.entry for host in self.hosts}}


def draw(snapshot: Json, only: Sequence[str] = ()) -> Blueprint:
    cloud = snapshot["cloud"] or _NO_CLOUD
    notes = [f"The snapshot lacks the cloud's {part}. {why}" for part, why in cloud["unread"].items()]
    notes += ["The snapshot was taken without gpu_cloud, so it has no flavors or servers."] * (not snapshot["cloud"])
    all_cards = [card for record in snapshot["hosts"] if record["facts"] for card in record["facts"]["cards"]]
    hosts = [
        HostCopy(re.sub(r"[^a-zA-Z0-9.-]", "-", record["name"]).lstrip(".-"), record, _root_of(record, cloud))
        for record in _chosen(snapshot["hosts"], only, notes)
    ]
    _refuse_too_much(hosts)
    for host in hosts:
        own: list[str] = [f"It is called {host.name}."] * (host.name != host.record["name"])
        host.entry = _entry(host, all_cards, own)
        host.settings = nova_settings.additions(host.record["nova"], own)
        notes += [f"{host.record['name']}: {note}" for note in dict.fromkeys(own)]
    if not any(host.record["is_controller"] for host in hosts):
        notes.append("No controller was read, so lab-controller runs Nova's API and scheduler with no GPU settings.")
        record = {"name": "lab-controller", "is_controller": True, "facts": None, "nova": None}
        hosts.append(HostCopy("lab-controller", record, None, {"controller": True}))
    return Blueprint(hosts, cloud, notes)


def _chosen(records: Sequence[Json], only: Sequence[str], notes: list[str]) -> list[Json]:
    """A choice of compute hosts comes with the first controller."""
    readable = [record for record in records if record["facts"] or (record["is_controller"] and record["nova"])]
    names = [record["name"] for record in readable]
    if unknown := [name for name in only if name not in names]:
        raise LabError(f"The snapshot has no reading of {unknown[0]}. Choose from: {', '.join(names[:50])}.")
    chosen = [record for record in readable if not only or record["name"] in only]
    if not any(record["is_controller"] for record in chosen):
        chosen += [record for record in readable if record["is_controller"]][:1]
    if not any(record["facts"] for record in chosen):
        raise LabError("There is no compute host to copy. Take a snapshot in which one could be read.")
    if left := len(records) - len(chosen):
        notes.append(f"{left} of the {len(records)} hosts are left out: they were not chosen, or not read.")
    return chosen


def _refuse_too_much(hosts: Sequence[HostCopy]) -> None:
    guests = sum(len(host.domains) for host in hosts)
    if len(hosts) > MOST_HOSTS or guests > MOST_GUESTS:
        example = [host.record["name"] for host in hosts if host.record["facts"]][:2]
        raise LabError(
            f"That is {len(hosts)} hosts with {guests} guests, and a replica holds {MOST_HOSTS} with {MOST_GUESTS}. "
            f"Choose some, as in --hosts {','.join(example)}."
        )


def _root_of(record: Json, cloud: Json) -> Json | None:
    if not record["facts"]:
        return None
    roots = [provider for provider in cloud["providers"] if not provider["parent_uuid"]]
    names = (record["facts"]["libvirt"]["hostname"], record["facts"]["hostname"])
    matches = [
        *(root for root in roots if record["nova"] and root["uuid"] == record["nova"]["compute_id"]),
        *(root for root in roots if root["name"] in names),
        *(root for root in roots if root["name"].partition(".")[0] in names),
    ]
    return matches[0] if matches else None


def _entry(host: HostCopy, all_cards: Sequence[Json], notes: list[str]) -> Json:
    record, facts = host.record, host.record["facts"]
    entry = {"controller": record["is_controller"], "compute": bool(facts)}
    if not facts:
        return entry
    hostname = host.root["name"] if host.root else facts["libvirt"]["hostname"] or facts["hostname"]
    entry |= {"hostname": hostname, **hardware.host_entry(record, all_cards, notes)}
    entry["files"] = host_files.files(facts, notes)
    if facts["libvirt"]["state"] != "answered":
        notes.append("libvirt could not be asked, so the host has no guests.")
    if (record.get("deployer") or (record["nova"] or {}).get("deployer") or "packages") != "packages":
        notes.append("Nova is installed as from packages, and not by the site's deployer.")
    for key in filter(record.get, ("pools", "quarantine")):
        if re.search(r"\{[{%#]", json.dumps(record[key])):
            notes.append(f"gpu_{key} is not in the inventory, since Ansible would take some of it for a template.")
        else:
            entry.setdefault("vars", {})[f"gpu_{key}"] = record[key]
    return entry
