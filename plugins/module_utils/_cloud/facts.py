"""Gathering the parts of a cloud, so that one that fails does not hide the rest."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any, Callable

from .._model.cloud import CloudFacts
from .._model.errors import GpuError
from . import nova
from .connection import Cloud
from .placement import read_providers

# Placement comes first: Nova then knows every server and migration that was seen to hold an allocation.
_READERS: dict[str, Callable[[Cloud], Iterable[object]]] = {
    "providers": lambda cloud: read_providers(cloud.placement),
    "hypervisors": lambda cloud: nova.read_hypervisors(cloud.nova),
    "flavors": lambda cloud: map(nova.to_flavor, nova.list_flavors(cloud.nova)),
    "servers": nova.read_servers,
    "migrations": lambda cloud: nova.read_migrations(cloud.nova),
    "standard_traits": lambda cloud: sorted(
        trait for trait in cloud.placement.get("/traits")["traits"] if not trait.startswith("CUSTOM_")
    ),
}
PARTS = tuple(_READERS)


def gather_facts(connect: Callable[[], Cloud], parts: Collection[str] = PARTS, strict: bool = True) -> CloudFacts:
    try:
        cloud = connect()
    except GpuError as error:
        if strict:
            raise
        return CloudFacts(unread=dict.fromkeys(parts, str(error)))

    read: dict[str, Any] = {}
    unread = {}
    for part in (part for part in PARTS if part in parts):
        rows: list[object] = []
        try:
            rows.extend(_READERS[part](cloud))  # keeps what came before a failure
        except GpuError as error:
            if strict:
                raise GpuError(f"Could not read the cloud's {part.replace('_', ' ')}. {error}") from error
            unread[part] = str(error)
        read[part] = tuple(rows)
    return CloudFacts(**read, unread=unread)
