"""Fills the database of a site's real Placement. Through its API, that would take minutes."""

import contextlib
import sqlite3

from unit.plan.world import uuid_of

from gpulab import Site

_ROOT_STOCK = {"VCPU": (256, 2), "MEMORY_MB": (2**20, 4096), "DISK_GB": (4000, 10)}  # total, and what a guest takes
_CLASS, _TRAIT = "CUSTOM_GPU_A100_10C", "CUSTOM_TRAINING"


def controller_site(folder):
    return Site.up({"hosts": {"ctl1": {"controller": True}}}, folder)


def seed(site, parents_by_host):
    """A root for each host, and under it a provider of one vGPU for each parent. Every second one has a guest."""
    for path in (f"/resource_classes/{_CLASS}", f"/traits/{_TRAIT}"):
        site.cloud.placement.put(path, microversion="1.28", raise_exc=True)
    with contextlib.closing(sqlite3.connect(site.folder.cloud / "placement.db", timeout=60)) as database, database:
        tables = _Tables(database)
        for host, parents in parents_by_host.items():
            root = tables.provider(
                host, None, {name: total for name, (total, _) in _ROOT_STOCK.items()}, "COMPUTE_NODE"
            )
            for number, address in enumerate(parents):
                name = f"{host}_pci_{address.replace(':', '_').replace('.', '_')}"
                child = tables.provider(name, root, {_CLASS: 1}, _TRAIT)
                if number % 2 == 0:
                    claims = [(root, kind, amount) for kind, (_, amount) in _ROOT_STOCK.items()]
                    tables.guest(uuid_of(f"guest on {name}"), [*claims, (child, _CLASS, 1)])


class _Tables:
    def __init__(self, database):
        self._database = database
        self._ids = dict(database.execute("SELECT name, id FROM resource_classes UNION SELECT name, id FROM traits"))
        for table in ("projects", "users"):
            database.execute(f"INSERT OR IGNORE INTO {table} (id, external_id) VALUES (1, 'benchmark')")

    def provider(self, name, root, totals, trait):
        own = self._add("resource_providers", uuid=uuid_of(name), name=name, generation=1, parent_provider_id=root)
        self._database.execute("UPDATE resource_providers SET root_provider_id = ? WHERE id = ?", (root or own, own))
        self._add("resource_provider_traits", resource_provider_id=own, trait_id=self._ids[trait])
        for kind, total in totals.items():
            sizes = {"total": total, "reserved": 0, "min_unit": 1, "max_unit": total, "step_size": 1}
            place = {"resource_provider_id": own, "resource_class_id": self._ids[kind]}
            self._add("inventories", **place, **sizes, allocation_ratio=1)
        return own

    def guest(self, uuid, claims):
        self._add("consumers", uuid=uuid, project_id=1, user_id=1)
        for provider, kind, amount in claims:
            place = {"resource_provider_id": provider, "resource_class_id": self._ids[kind]}
            self._add("allocations", **place, consumer_id=uuid, used=amount)

    def _add(self, table, **row):
        statement = f"INSERT INTO {table} (created_at, {', '.join(row)}) VALUES (datetime(){', ?' * len(row)})"
        return self._database.execute(statement, tuple(row.values())).lastrowid
