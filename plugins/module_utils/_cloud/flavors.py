"""Bringing flavors to what was asked for: every change is worked out before the first is made."""

from __future__ import annotations

import contextlib
import dataclasses
import re
import uuid
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from urllib.parse import quote

from .._model.errors import GpuError
from .._model.flavor_ids import marked_flavor_id
from .._model.wording import listing
from .api import Api, Json, NotFoundError
from .connection import Cloud
from .nova import flavor_path, list_flavors

_SMALLEST = {"vcpus": 1, "ram": 1, "disk": 0}
_LARGEST = 2**31 - 1
_LONGEST_TEXT = 255
_SPEC_KEY = re.compile(r"[a-zA-Z0-9_:. -]{1,255}")
_PUBLIC = "os-flavor-access:is_public"
_KEPT_ATTRIBUTES = ("OS-FLV-EXT-DATA:ephemeral", "swap", "rxtx_factor", "description")
_BEFORE_SPEC_VALIDATION = (2, 85)
# nova-compute reads these, but Nova's API has no validator for them, and so refuses them wherever it validates.
_UNKNOWN_TO_THE_API = {
    "hw:maxphysaddr_mode": (r"emulate|passthrough", "emulate or passthrough"),
    "hw:maxphysaddr_bits": (r"[1-9][0-9]*", "a whole number"),
}


@dataclass(frozen=True)
class _Flavor:
    attributes: Json  # what Nova cannot change, as its create request takes it
    extra_specs: dict[str, str]
    projects: frozenset[str]

    @property
    def path(self) -> str:
        return flavor_path(self.attributes["id"])


@dataclass(frozen=True)
class _Change:
    name: str
    before: _Flavor | None
    after: _Flavor | None

    @property
    def outcome(self) -> str:
        if self.before and self.after:
            return "updated" if self.before.attributes == self.after.attributes else "recreated"
        return "created" if self.after else "deleted"

    @property
    def new_specs(self) -> dict[str, str]:
        """Those that are to be written."""
        kept = self.before.extra_specs if self.before and self.outcome == "updated" else {}
        wanted = self.after.extra_specs if self.after else {}
        return {key: value for key, value in wanted.items() if kept.get(key) != value}


def ensure_flavors(cloud: Cloud, entries: Sequence[Json], recreate: bool = False, check_mode: bool = False) -> Json:
    if repeated := [name for name, count in Counter(entry["name"] for entry in entries).items() if count > 1]:
        raise GpuError(f"flavors lists {listing(repeated)} more than once. Keep one entry for each.")
    rows = {row["name"]: row for row in list_flavors(cloud.nova)}
    named = {project for entry in entries if entry.get("state") != "absent" for project in entry.get("projects") or ()}
    project_ids = {project: _find_project(cloud.keystone, project) for project in sorted(named)}

    changes = []
    for entry in entries:
        before = _read(cloud.nova, rows[entry["name"]]) if entry["name"] in rows else None
        after = None if entry.get("state") == "absent" else _wanted(entry, before, project_ids)
        if before and after and not recreate:
            _refuse_recreation(before, after)
        if after and not before:
            _refuse_namesake(entry["name"], rows, entries)
        if before != after:
            changes.append(_Change(entry["name"], before, after))

    if check_mode:
        _refuse_invalid_specs(cloud.nova, changes)
    else:
        for change in changes:
            _apply(cloud.nova, change)
    return {
        "changed": bool(changes),
        **{
            outcome: [change.name for change in changes if change.outcome == outcome]
            for outcome in ("created", "updated", "recreated", "deleted")
        },
        "diff": {
            "before": {change.name: _view(change.before) for change in changes if change.before},
            "after": {change.name: _view(change.after) for change in changes if change.after},
        },
    }


def _find_project(keystone: Api, project: str) -> str:
    ids = [row["id"] for row in keystone.get("/projects", name=project)["projects"]]
    if len(ids) > 1:
        raise GpuError(f"Several domains have a project named {project}. Use its id: {listing(ids, 'or')}.")
    if not ids and not keystone.find(f"/projects/{quote(project, safe='')}"):
        raise GpuError(f"Keystone has no project with the name or id {project}. Create it, or correct projects.")
    return str(ids[0]) if ids else project


def _read(nova: Api, row: Json) -> _Flavor:
    attributes = {key: row[key] for key in ("id", "name", _PUBLIC, *_SMALLEST)}
    attributes.update((key, row[key]) for key in _KEPT_ATTRIBUTES if row.get(key))
    projects = frozenset() if row[_PUBLIC] else _projects(nova, flavor_path(row["id"]))
    return _Flavor(attributes, row["extra_specs"], projects)


def _projects(nova: Api, path: str) -> frozenset[str]:
    return frozenset(entry["tenant_id"] for entry in nova.get(f"{path}/os-flavor-access")["flavor_access"])


def _wanted(entry: Json, before: _Flavor | None, project_ids: dict[str, str]) -> _Flavor:
    name = entry["name"]
    if not (0 < len(name) <= _LONGEST_TEXT and name.isprintable() and name == name.strip()):
        raise GpuError(f"{name!r} is no flavor name. Use up to 255 printable characters, with no space at either end.")
    new_id = marked_flavor_id() if entry.get("extra_specs") else str(uuid.uuid4())
    base = before or _Flavor({"id": new_id, "name": name, "disk": 0}, {}, frozenset())
    projects = {project_ids[project] for project in entry.get("projects") or ()}
    sizes = {key: entry[key] for key in _SMALLEST if entry.get(key) is not None}
    stays_private = entry.get("projects") is None and not base.attributes.get(_PUBLIC, True)
    attributes = {**base.attributes, **sizes, _PUBLIC: not (projects or stays_private)}
    for key, smallest in _SMALLEST.items():
        if not smallest <= attributes.get(key, -1) <= _LARGEST:
            raise GpuError(f"Flavor {name} needs {key}, from {smallest} to {_LARGEST}.")

    given = {str(key): _spec_text(name, str(key), value) for key, value in (entry.get("extra_specs") or {}).items()}
    unwanted = set(entry.get("remove_extra_specs") or ())
    if both := unwanted.intersection(given):
        raise GpuError(f"Flavor {name}: {listing(sorted(both))} cannot be in both extra_specs and remove_extra_specs.")
    kept = {key: value for key, value in base.extra_specs.items() if key not in unwanted}
    return _Flavor(attributes, {**kept, **given}, frozenset() if attributes[_PUBLIC] else base.projects | projects)


def _spec_text(flavor: str, key: str, value: object) -> str:
    if not _SPEC_KEY.fullmatch(key):
        raise GpuError(f"Flavor {flavor}: {key!r} is no extra spec. Use letters, digits, spaces and any of _:.-")
    if not isinstance(value, (str, int, float)) or len(str(value)) > _LONGEST_TEXT:
        raise GpuError(f"Flavor {flavor}: {key} must be a number, a boolean or text of up to 255 characters.")
    if key in _UNKNOWN_TO_THE_API:
        pattern, valid = _UNKNOWN_TO_THE_API[key]
        if not re.fullmatch(pattern, str(value)):
            raise GpuError(f"Flavor {flavor}: {key} is {value}. Use {valid}.")
    return str(value).lower() if isinstance(value, bool) else str(value)


def _refuse_recreation(before: _Flavor, after: _Flavor) -> None:
    old, new = _view(before), _view(after)
    differences = [
        f"{key} {old[key]} instead of {new[key]}" for key in (*_SMALLEST, "visibility") if old[key] != new[key]
    ]
    if differences:
        raise GpuError(
            f"Flavor {before.attributes['name']} has {listing(differences)}, which Nova cannot change. "
            "Use another name, or set recreate (in the playbooks, gpu_flavors_recreate) to delete it and make it anew."
        )


def _refuse_namesake(name: str, existing: Iterable[str], entries: Sequence[Json]) -> None:
    """MySQL compares names in any case, so Nova would answer that the flavor exists."""
    for other in (each for each in existing if each.lower() == name.lower()):
        if not any(entry["name"] == other and entry.get("state") == "absent" for entry in entries):
            raise GpuError(f"Flavor {name} differs only in case from the flavor {other}. Use another name.")


def _refuse_invalid_specs(nova: Api, changes: Sequence[_Change]) -> None:
    """Nova validates extra specs before it looks for the flavor, so it is asked about one that does not exist."""
    nowhere = flavor_path(str(uuid.uuid4()))
    askers = {spec: change.name for change in changes for spec in change.new_specs.items()}
    for (key, value), name in askers.items():
        try:
            _set_specs(nova, nowhere, {key: value})
        except NotFoundError:
            continue
        except GpuError as error:
            raise GpuError(f"Flavor {name} cannot get the extra spec {key}: {value}. {error}") from error


def _apply(nova: Api, change: _Change) -> None:
    before, after = change.before, change.after
    try:
        if before and after:
            (_update if change.outcome == "updated" else _recreate)(nova, before, after)
        elif after:
            _create(nova, after)
        elif before:
            _delete(nova, before.path)
    except GpuError as error:
        raise GpuError(f"Flavor {change.name} could not be {change.outcome}. {error}") from error


def _create(nova: Api, flavor: _Flavor) -> None:
    def exists() -> bool:
        """A recreated flavor keeps its id, so the id alone does not tell the old from the new."""
        found = nova.find(flavor.path)
        return found is not None and all(
            found["flavor"][key] == flavor.attributes[key] for key in (_PUBLIC, *_SMALLEST)
        )

    try:
        nova.insist("POST", "/flavors", {"flavor": flavor.attributes}, is_done=exists)
        _update(nova, _Flavor(flavor.attributes, {}, frozenset()), flavor)
    except GpuError as error:
        # Left without its extra specs, it would boot servers with no GPU.
        try:
            _delete(nova, flavor.path)
        except GpuError:
            raise GpuError(f"{error} It may now exist without its extra specs: run again, or delete it.") from error
        raise


def _recreate(nova: Api, before: _Flavor, after: _Flavor) -> None:
    try:
        _delete(nova, before.path)
    except GpuError as error:
        raise GpuError(f"{error} The old flavor may be gone. It was {_view(before)}.") from error
    try:
        _create(nova, after)
    except GpuError as error:
        # Its extra specs may date from before Nova validated them.
        try:
            _create(_lenient(nova), before)
        except GpuError:
            raise GpuError(f"{error} The old flavor could not be put back. It was {_view(before)}.") from error
        raise GpuError(f"{error} The old flavor was put back.") from error


def _update(nova: Api, before: _Flavor, after: _Flavor) -> None:
    """Specs are set before any is removed, and before any project gains access, so that a GPU is always asked for."""
    if changed := dict(after.extra_specs.items() - before.extra_specs.items()):
        _set_specs(nova, after.path, changed)
    for key in sorted(before.extra_specs.keys() - after.extra_specs.keys()):
        _delete(nova, f"{after.path}/os-extra_specs/{quote(key, safe='')}")
    for project in sorted(after.projects - before.projects):
        _admit(nova, after, project)


def _set_specs(nova: Api, path: str, specs: dict[str, str]) -> None:
    unknown = {key: value for key, value in specs.items() if key in _UNKNOWN_TO_THE_API}
    if known := {key: value for key, value in specs.items() if key not in unknown}:
        nova.insist("POST", f"{path}/os-extra_specs", {"extra_specs": known})
    if unknown:
        _lenient(nova).insist("POST", f"{path}/os-extra_specs", {"extra_specs": unknown})


def _lenient(nova: Api) -> Api:
    return dataclasses.replace(nova, version=min(nova.version or (2, 1), _BEFORE_SPEC_VALIDATION))


def _admit(nova: Api, flavor: _Flavor, project: str) -> None:
    body = {"addTenantAccess": {"tenant": project}}
    nova.insist("POST", f"{flavor.path}/action", body, is_done=lambda: project in _projects(nova, flavor.path))


def _delete(nova: Api, path: str) -> None:
    with contextlib.suppress(NotFoundError):
        nova.insist("DELETE", path)


def _view(flavor: _Flavor) -> Json:
    return {
        **{key: flavor.attributes[key] for key in _SMALLEST},
        "visibility": "public" if flavor.attributes[_PUBLIC] else "private",
        "extra_specs": flavor.extra_specs,
        "projects": sorted(flavor.projects),
    }
