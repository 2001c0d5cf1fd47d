"""Nova's programs, told apart by the name under which they were started."""

from __future__ import annotations

import importlib
import importlib.metadata
import logging
import os
import sys
from pathlib import Path
from typing import Any

from gpulab.services import sqlite, web

# From this release on, every service can run on native threads.
_THREADED_RELEASE = 34


def main() -> Any:
    version = importlib.metadata.version("nova")
    if sys.argv[1:] == ["--version"]:
        return print(version)  # What Nova prints, without the seconds that it takes to load.
    program = Path(sys.argv[0]).name.split("-", 1)[1]
    is_threaded = int(version.split(".")[0]) >= _THREADED_RELEASE
    if is_threaded or program == "api":
        # An older API, and the test package that holds the fake libvirt, would otherwise switch to eventlet.
        os.environ["OS_NOVA_DISABLE_EVENTLET_PATCHING"] = "true"
    if program == "api":
        return web.serve(_load_api if is_threaded else _load_older_api)
    # Before anything else, because importing it chooses between threads and eventlet.
    command = importlib.import_module(f"nova.cmd.{program}")
    _use_lab_backends()
    if program == "conductor":
        # Only a debug line says why a host was passed over for a live migration.
        logging.getLogger("nova.conductor.tasks.live_migrate").setLevel(logging.DEBUG)
    if program == "compute":
        importlib.import_module("gpulab.services.compute").install()
    return command.main()


def _load_api() -> object:
    _use_lab_backends()
    return importlib.import_module("nova.wsgi.osapi_compute").application


def _load_older_api() -> object:
    _use_lab_backends()
    return importlib.import_module("nova.api.openstack.wsgi_app").init_application("osapi_compute")


def _use_lab_backends() -> None:
    importlib.import_module("gpulab.services.bus").install()
    sqlite.queue_writers()
