"""Bringing the operator's driver to a host for as long as a module needs it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from .._config.host_options import Driver
from .._provision.driver_file import absolute_path
from .modules import Modules

# Only root can write this folder, so nobody can swap the file before root runs it.
DRIVER_COPY = "/var/cache/gpufleet-driver"


@contextlib.contextmanager
def driver_on_host(modules: Modules, driver: Driver) -> Iterator[None]:
    """In check mode nothing is brought."""
    try:
        if not modules.check_mode:
            _bring(modules, driver)
        yield
    finally:
        modules.on_host("ansible.builtin.file", path=DRIVER_COPY, state="absent")


def _bring(modules: Modules, driver: Driver) -> None:
    if driver.path:
        source = str(absolute_path(driver.path))
        modules.through_action("ansible.builtin.copy", src=source, dest=DRIVER_COPY, mode="0600")
    else:
        modules.on_host(
            "ansible.builtin.get_url",
            url=driver.url,
            checksum=driver.checksum,
            dest=DRIVER_COPY,
            mode="0600",
            timeout=60,
        )
