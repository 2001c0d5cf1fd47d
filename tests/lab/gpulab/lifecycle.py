"""Brings a site up and takes it down."""

import contextlib
import os
import shutil
from collections.abc import Callable

import yaml

from gpulab import inventory, processes, spec
from gpulab.cloud import endpoints, startup
from gpulab.errors import LabError
from gpulab.folder import SiteFolder
from gpulab.kernel.boot import boot

Progress = Callable[[str], None]


def up(document: object, folder: SiteFolder, progress: Progress) -> None:
    site = spec.parse(document)
    for host in site.hosts.values():
        boot(host)  # Impossible hardware is refused here, before anything starts.
    if os.geteuid() != 0:
        raise LabError("The lab makes namespaces and mounts, so it must run as root.")
    _claim(folder)
    try:
        folder.site_file.write_text(yaml.safe_dump(document, sort_keys=False))
        progress(f"Starting {', '.join(site.hosts)}")
        with contextlib.ExitStack() as stack:
            reservations = stack.enter_context(endpoints.reserve(folder)) if site.cloud else []
            for name in site.hosts:
                processes.start_host(folder, name, reservations)
        inventory.write(site, folder)
        for name in site.hosts:
            processes.wait_for_host(folder, name)
        if site.cloud:
            startup.start(site, folder, progress)
    except BaseException:
        down(folder)
        raise


def down(folder: SiteFolder) -> None:
    processes.end_hosts(folder)
    if folder.marker.exists():
        shutil.rmtree(folder.path)
    elif not _is_vacant(folder):
        raise LabError(f"{folder.path} is not a lab's folder, so it was left alone.")


def _claim(folder: SiteFolder) -> None:
    if processes.running(folder):
        raise LabError(f"A site is already up in {folder.path}. Take it down, or choose another folder.")
    if folder.marker.exists():
        down(folder)
    if not _is_vacant(folder):
        raise LabError(f"{folder.path} is neither empty nor a lab's folder. Choose another.")
    folder.path.mkdir(parents=True, exist_ok=True)
    folder.marker.write_text("`python -m gpulab down` deletes this folder.\n")


def _is_vacant(folder: SiteFolder) -> bool:
    return not folder.path.exists() or (folder.path.is_dir() and not any(folder.path.iterdir()))
