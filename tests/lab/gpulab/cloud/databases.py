"""A site's sqlite databases. Migrating them is slow, so empty ones are kept beside the packages that made them."""

import base64
import contextlib
import fcntl
import hashlib
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gpulab.cloud import accounts, settings
from gpulab.cloud.endpoints import Endpoints
from gpulab.errors import LabError
from gpulab.folder import SOURCE_ROOT, SiteFolder
from gpulab.host.entrance import ENVIRONMENT

_CACHE = Path(sys.prefix, "gpulab-cache")
_CELL0 = "00000000-0000-0000-0000-000000000000"
_SERVICE_NAMES = {"identity": "keystone", "compute": "nova", "image": "glance", "network": "neutron"}


def create(folder: SiteFolder, nova_python: Path, progress: Callable[[str], None]) -> None:
    for template in _templates(nova_python, progress).glob("*.db"):
        shutil.copy(template, folder.cloud)
    shutil.copy(folder.cloud / "nova_cell1.db", folder.cloud / "nova_cell0.db")
    _write_keys(folder.cloud)
    _register_endpoints(folder)
    with _open(folder.cloud / "nova_api.db") as api:
        api.executemany(
            "INSERT INTO cell_mappings (uuid, name, transport_url, database_connection, disabled, created_at)"
            " VALUES (?, ?, ?, ?, 0, datetime())",
            [
                (_CELL0, "cell0", "none:///", settings.database_url("nova_cell0")),
                (str(uuid.uuid4()), "cell1", settings.TRANSPORT_URL, settings.database_url("nova_cell1")),
            ],
        )


def map_hosts(folder: SiteFolder) -> None:
    """Do what `nova-manage cell_v2 discover_hosts` does, without the seconds that it takes to start."""
    with _open(folder.cloud / "nova_cell1.db") as cell, _open(folder.cloud / "nova_api.db") as api:
        api.executemany(
            "INSERT INTO host_mappings (host, cell_id, created_at)"
            " SELECT ?, id, datetime() FROM cell_mappings WHERE name = 'cell1'",
            cell.execute("SELECT host FROM compute_nodes").fetchall(),
        )
        cell.execute("UPDATE compute_nodes SET mapped = 1")


def names_in(folder: SiteFolder, database: str, query: str) -> set[str]:
    with _open(folder.cloud / f"{database}.db") as connection:
        return {name for (name,) in connection.execute(query)}


def _register_endpoints(folder: SiteFolder) -> None:
    with _open(folder.cloud / "keystone.db") as keystone:
        for kind, url in Endpoints.load(folder).urls.items():
            service = uuid.uuid4().hex
            extra = json.dumps({"name": _SERVICE_NAMES.get(kind, kind)})
            keystone.execute(
                "INSERT INTO service (id, type, enabled, extra) VALUES (?, ?, 1, ?)", (service, kind, extra)
            )
            keystone.executemany(
                "INSERT INTO endpoint (id, interface, service_id, url, region_id, enabled, extra)"
                " VALUES (?, ?, ?, ?, ?, 1, '{}')",
                [(uuid.uuid4().hex, interface, service, url, accounts.REGION) for interface in ("public", "internal")],
            )


def _templates(nova_python: Path, progress: Callable[[str], None]) -> Path:
    templates = _CACHE / _fingerprint(nova_python)
    _CACHE.mkdir(exist_ok=True)
    with (_CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not templates.exists():
            progress("Migrating empty databases, which later sites will reuse")
            with tempfile.TemporaryDirectory(dir=_CACHE) as scratch:
                built = Path(scratch, "built")
                built.mkdir()
                _migrate(built, nova_python)
                built.rename(templates)
    return templates


def _fingerprint(nova_python: Path) -> str:
    """Changes with the packages' versions, and with the code that fills the databases."""
    releases = [
        *nova_python.parent.parent.glob("lib/*/site-packages/nova-*.dist-info"),
        *Path(sys.prefix).glob("lib/*/site-packages/keystone-*.dist-info"),
        *Path(sys.prefix).glob("lib/*/site-packages/openstack_placement-*.dist-info"),
    ]
    code = [Path(__file__).with_name(name).read_text() for name in ("accounts.py", "keystone_seed.py")]
    return hashlib.sha256(repr([[release.name for release in releases], code]).encode()).hexdigest()[:16]


def _migrate(folder: Path, nova_python: Path) -> None:
    config = folder / "migration.conf"
    keystone_config = folder / "keystone.conf"
    sections = {"api_database": "nova_api", "database": "nova_cell1", "placement_database": "placement"}
    config.write_text(
        settings.ini(
            {section: {"connection": settings.database_url(name, folder)} for section, name in sections.items()}
        )
    )
    keystone_config.write_text(settings.keystone(folder))
    _write_keys(folder)
    nova_manage: list[str | Path] = [nova_python.with_name("nova-manage"), "--config-file", config]
    commands: list[list[str | Path]] = [
        [sys.executable, "-m", "gpulab.cloud.keystone_seed", keystone_config],
        [*nova_manage, "db", "sync", "--local_cell"],
        [*nova_manage, "api_db", "sync"],
        [Path(sys.executable).with_name("placement-manage"), "--config-file", config, "db", "sync"],
    ]
    with ThreadPoolExecutor() as pool:
        list(pool.map(_run, commands))
    for database in folder.glob("*.db"):
        with _open(database) as connection:
            connection.execute("PRAGMA journal_mode=WAL")


def _run(command: list[str | Path]) -> None:
    environment = {**ENVIRONMENT, "PYTHONPATH": str(SOURCE_ROOT)}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if result.returncode:
        raise LabError(f"{' '.join(map(str, command))} failed:\n{result.stdout}{result.stderr}")


def _write_keys(folder: Path) -> None:
    keys = folder / "keys"
    keys.mkdir(0o700)
    for name in ("0", "1"):
        (keys / name).write_bytes(base64.urlsafe_b64encode(os.urandom(32)))


@contextlib.contextmanager
def _open(path: Path) -> Iterator[sqlite3.Connection]:
    with contextlib.closing(sqlite3.connect(path, timeout=60)) as connection, connection:
        yield connection
