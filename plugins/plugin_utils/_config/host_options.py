"""The `gpu_host_*` variables, checked."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import unquote, urlsplit

from ansible.module_utils.parsing.convert_bool import boolean

from ...module_utils._host.nvidia import VERSION
from ...module_utils._model.errors import GpuError

_ALGORITHMS = {64: "sha256", 96: "sha384", 128: "sha512"}


@dataclass(frozen=True)
class Driver:
    version: str
    path: str | None = None  # on the controller
    url: str | None = None
    checksum: str | None = None  # sha256:...
    signing_key: str | None = None  # on the host, as is the certificate
    signing_cert: str | None = None


@dataclass(frozen=True)
class HostOptions:
    reboot: bool = False
    reboot_with_guests: bool = False
    allow_unsafe_interrupts: bool = False
    driver: Driver | None = None


def parse_host_options(typed: Mapping[str, Any]) -> HostOptions:
    source, checksum, version = (_text(typed, key) for key in ("driver", "driver_checksum", "driver_version"))
    key, certificate = (_text(typed, name) or None for name in ("driver_signing_key", "driver_signing_cert"))
    if bool(key) != bool(certificate):
        raise GpuError("gpu_host_driver_signing_key and gpu_host_driver_signing_cert work only together. Set both.")
    driver = _driver(source, checksum, version) if source else None
    return HostOptions(
        reboot=_switch(typed, "reboot"),
        reboot_with_guests=_switch(typed, "reboot_with_guests"),
        allow_unsafe_interrupts=_switch(typed, "allow_unsafe_interrupts"),
        driver=driver and replace(driver, signing_key=key, signing_cert=certificate),
    )


def _switch(typed: Mapping[str, Any], key: str) -> bool:
    try:
        return bool(boolean(typed.get(key) or False))
    except TypeError:
        raise GpuError(f"gpu_host_{key} is {typed[key]!r}. Set it to true or false.") from None


def _text(typed: Mapping[str, Any], key: str) -> str:
    value = typed.get(key) or ""
    if not isinstance(value, str):
        raise GpuError(f"gpu_host_{key} must be text, and YAML read it as {value!r}. Put it in quotes.")
    return value.strip()


def _driver(source: str, checksum: str, version: str) -> Driver:
    """Errors give only the file's name, because a URL can hold a password."""
    is_url = "://" in source
    if is_url and not re.match(r"(?i)(https?://[\w\[]|file:///)", source):
        raise GpuError("gpu_host_driver must be a path on the controller, or an http, https or file URL.")
    if is_url and not checksum:
        raise GpuError("gpu_host_driver is a URL, so it needs gpu_host_driver_checksum. `sha256sum FILE` prints it.")
    name = _file_name(source) if is_url else source.rpartition("/")[2]
    if re.fullmatch(r"(?i)nvidia(?!.*vgpu).*\.(run|deb|rpm)", name):
        raise GpuError(f"gpu_host_driver is {name}, which is no vGPU host driver. Use the one in Host_Drivers.")
    # In an archive's name, the host's version comes before those of the guests.
    found = re.fullmatch(VERSION, version) if version else re.search(rf"(?<!\d){VERSION}(?!\d)", name)
    if not found:
        problem = f"gpu_host_driver_version is {version}" if version else f"the name {name!r} shows no version"
        raise GpuError(f"{problem}. Set gpu_host_driver_version to the host driver's, such as 550.90.05.")
    return Driver(found[0], None if is_url else source, source if is_url else None, _checksum(checksum))


def _file_name(url: str) -> str:
    try:
        return unquote(urlsplit(url).path.rpartition("/")[2])
    except ValueError:
        raise GpuError("gpu_host_driver is no valid URL.") from None


def _checksum(text: str) -> str | None:
    """Also a bare digest, or the whole line that sha256sum prints."""
    if not text:
        return None
    found = re.fullmatch(r"(?:(sha\d+)\s*:\s*)?([0-9a-f]+)(?:\s.*)?", text.lower())
    algorithm = _ALGORITHMS.get(len(found[2])) if found else None
    if not (found and algorithm) or found[1] not in (None, algorithm):
        raise GpuError(f"gpu_host_driver_checksum is {text}. Set it to what `sha256sum FILE` prints.")
    return f"{algorithm}:{found[2]}"
