"""The cloud's servers, and the GPUs that each asks for whenever it moves or is unshelved."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from ...module_utils._model.cloud import CloudFacts, Flavor, Migration, Server
from ...module_utils._model.nova import Service
from .._nova.aliases import Alias, aliases_by_name
from .._nova.extra_specs import alias_counts, request_groups
from .survey import Survey

_OFFLOADED = "SHELVED_OFFLOADED"
_RESIZING = ("RESIZE", "VERIFY_RESIZE", "REVERT_RESIZE")


@dataclass(frozen=True, kw_only=True)
class ServerRequest:
    """One thing that a flavor asks for: devices of an alias, or units of a resource class."""

    count: int
    alias: str | None = None
    resource_class: str | None = None
    required_traits: frozenset[str] = frozenset()
    forbidden_traits: frozenset[str] = frozenset()


@dataclass(frozen=True, kw_only=True)
class Owner:
    """A server that must go on getting what it asks for."""

    description: str
    node: str | None  # None while it is shelved and offloaded


Owners = dict[ServerRequest, list[Owner]]


@dataclass(frozen=True)
class Servers:
    cloud: CloudFacts | None = None
    # Nova stores an alias's content with each server, and never shows that copy. Today's content stands in for it.
    aliases: Mapping[str, tuple[Alias, ...]] = field(default_factory=dict)

    @cached_property
    def by_id(self) -> dict[str, Server]:
        return {server.id: server for server in (self.cloud.servers if self.cloud else ())}

    @cached_property
    def owners(self) -> Owners:
        """A server that never got a host owns nothing."""
        found: Owners = defaultdict(list)
        for server in self.by_id.values():
            if server.hypervisor_hostname or server.status == _OFFLOADED:
                for request in requests_of(server.flavor):
                    found[request].append(Owner(description=str(server), node=server.hypervisor_hostname))
        return dict(found)

    def describe(self, consumer: str) -> str:
        """Words for the holder of an allocation."""
        if consumer in self.by_id:
            return str(self.by_id[consumer])
        for migration in self.cloud.migrations if self.cloud else ():
            if migration.uuid == consumer and migration.server_id in self.by_id:
                return f"a move of {self.by_id[migration.server_id]}"
        return f"server or migration {consumer}"

    def on(self, node: str) -> list[Server]:
        """The servers that are on this compute node, or are moving to it or from it."""
        return list(self._by_node.get(node, {}).values())

    def resizes_from(self, node: str) -> list[Migration]:
        """A server that is being resized shows only its new flavor, and a revert gives it the old one back."""
        return [
            migration
            for migration in self._moves
            if migration.source_node == node and self.by_id[migration.server_id].status in _RESIZING
        ]

    @cached_property
    def _moves(self) -> list[Migration]:
        """A record that was left behind by a move that has ended holds nothing."""
        return [
            migration
            for migration in (self.cloud.migrations if self.cloud else ())
            if (server := self.by_id.get(migration.server_id)) and (server.task_state or server.status in _RESIZING)
        ]

    @cached_property
    def _by_node(self) -> dict[str | None, dict[str, Server]]:
        found: dict[str | None, dict[str, Server]] = defaultdict(dict)
        for server in self.by_id.values():
            found[server.hypervisor_hostname][server.id] = server
        for migration in self._moves:
            for node in (migration.source_node, migration.dest_node):
                found[node][migration.server_id] = self.by_id[migration.server_id]
        return dict(found)


def known_servers(cloud: CloudFacts | None, surveys: Iterable[Survey]) -> Servers:
    """The API's definition of an alias counts. That of a compute host serves where no API could be read."""
    surveys = list(surveys)
    aliases: dict[str, tuple[Alias, ...]] = {}
    for service in (Service.COMPUTE, Service.API):
        for survey in surveys:
            for config in survey.configs(service):
                aliases |= aliases_by_name(config.settings.aliases)
    return Servers(cloud, aliases)


def requests_of(flavor: Flavor) -> list[ServerRequest]:
    """Every alias and class that the flavor asks for. Only the devices that match one show whether it means a GPU."""
    requests = [ServerRequest(alias=name, count=count) for name, count in alias_counts(flavor.extra_specs) if count]
    counts: dict[tuple[str, frozenset[str], frozenset[str]], int] = defaultdict(int)
    for group in request_groups(flavor.extra_specs).values():
        for resource_class, amount in group.resources.items():
            counts[resource_class, frozenset(group.required), frozenset(group.forbidden)] += amount
    for (resource_class, required, forbidden), count in counts.items():
        requests.append(
            ServerRequest(
                resource_class=resource_class, count=count, required_traits=required, forbidden_traits=forbidden
            )
        )
    return requests
