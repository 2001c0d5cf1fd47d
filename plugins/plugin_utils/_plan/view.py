"""The fleet as far as this run can see it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from ...module_utils._model.cloud import CloudFacts, Flavor, Provider
from ...module_utils._model.errors import GpuError
from ...module_utils._model.nova import Service
from .._nova.aliases import ALIAS_SPEC, Alias, alias_requests, named_aliases
from .._nova.names import Route, provider_device
from .host import HostPlan
from .pools import Pool
from .shares import Share
from .survey import Survey


@contextlib.contextmanager
def about(host: str) -> Iterator[None]:
    """Put the host's name before an error."""
    try:
        yield
    except GpuError as error:
        text = str(error)
        raise GpuError(f"{host}: {text[0].lower() + text[1:] if text.startswith('Cannot') else text}") from None


@dataclass(frozen=True)
class FleetPool:
    """A pool, with its shares on all the hosts in view."""

    pool: Pool
    shares_by_host: dict[str, list[Share]]

    @cached_property
    def shares(self) -> list[Share]:
        return [share for shares in self.shares_by_host.values() for share in shares]


@dataclass(frozen=True)
class View:
    hosts: Sequence[HostPlan]
    controllers: Sequence[Survey]
    cloud: CloudFacts | None
    unseen_computes: Sequence[str]  # outside --limit, or unreachable
    unseen_controllers: Sequence[str]

    @property
    def is_whole(self) -> bool:
        return not self.unseen_computes and not self.unseen_controllers

    @cached_property
    def pools(self) -> list[FleetPool]:
        """Where hosts declare a name differently, one that has cards for it speaks for it."""
        declared = [pool for host in self.hosts for pool in host.pools]
        by_name = {pool.name: FleetPool(pool, {}) for pool in sorted(declared, key=lambda pool: not pool.absent)}
        for host in self.hosts:
            for share in host.shares:
                if not by_name[share.pool.name].shares_by_host:
                    by_name[share.pool.name] = FleetPool(share.pool, {})
                by_name[share.pool.name].shares_by_host.setdefault(host.survey.name, []).append(share)
        return list(by_name.values())

    @cached_property
    def api_aliases(self) -> list[Alias]:
        lines = {line: None for survey in self.controllers for line in survey.settings(Service.API).aliases}
        return named_aliases(lines)

    @cached_property
    def retired_aliases(self) -> set[str]:
        """Those of pools that were removed or turned into mdevs."""
        # Guests that are still on a pool's cards need its alias in order to move.
        draining = {name for host in self.hosts for card in host.held_cards for name in card.layout.pools}
        return {
            entry.pool.alias
            for entry in self.pools
            if entry.pool.absent or (entry.shares and entry.shares[0].route is Route.MDEV)
        } - {entry.pool.alias for entry in self.pools if entry.pool.name in draining}

    @cached_property
    def other_flavors(self) -> list[Flavor]:
        """Those that no pool declares."""
        declared = {flavor.name for host in self.hosts for pool in host.pools for flavor in pool.flavors}
        return [flavor for flavor in (self.cloud.flavors if self.cloud else ()) if flavor.name not in declared]

    @cached_property
    def aliases_of_other_flavors(self) -> set[str]:
        return {name for each in self.other_flavors for name, _ in alias_requests(each.extra_specs.get(ALIAS_SPEC, ""))}

    @cached_property
    def other_providers(self) -> list[Provider]:
        """Nova's device providers on compute nodes that are not in view."""
        seen = {host.root.uuid for host in self.hosts if host.root}
        providers = self.cloud.providers if self.cloud else ()
        return [provider for provider in providers if provider.root_uuid not in seen and provider_device(provider)]
