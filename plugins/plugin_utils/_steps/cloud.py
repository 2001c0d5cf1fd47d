"""The steps that change Placement and the flavors."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from ...module_utils._model.wording import counted, listing
from .nova import Pause
from .step import Step
from .target import FlavorEntry, ProviderChange, ProviderState, Target


def _in_state(names: tuple[str, ...], state: ProviderState) -> list[ProviderChange]:
    return [ProviderChange(name=name, state=state) for name in names]


@dataclass(frozen=True, kw_only=True)
class FenceProviders(Step):
    subject = "Placement"

    idle: tuple[str, ...] = ()  # the step fails if a server has taken one since the plan was made
    in_use: tuple[str, ...] = ()  # only what their servers leave free is fenced
    to_lift: tuple[str, ...] = ()  # those whose fence only makes boots fail

    def describe(self) -> str:
        parts = [f"fence {counted(len(self.idle), 'provider')}"] if self.idle else []
        if self.in_use:
            parts.append(f"keep new servers off {counted(len(self.in_use), 'provider')} of cards that guests have")
        if self.to_lift:
            parts.append(f"lift the fence of {counted(len(self.to_lift), 'provider')}")
        return listing(parts)

    def run(self, target: Target) -> None:
        target.change_providers(
            [
                *_in_state(self.in_use, ProviderState.DRAINING),
                *_in_state(self.idle, ProviderState.FENCED),
                *_in_state(self.to_lift, ProviderState.UNFENCED),
            ]
        )


@dataclass(frozen=True, kw_only=True)
class LiftTemporaryFences(Step):
    """The module tells the fences of a repair, also of one that was killed, from those of provision."""

    subject = "Placement"
    is_routine = True

    names: tuple[str, ...]

    def describe(self) -> str:
        return "lift the fences of the repair"

    def run(self, target: Target) -> None:
        target.change_providers(_in_state(self.names, ProviderState.UNFENCED), temporary=True)


@dataclass(frozen=True, kw_only=True)
class RetireProviders(Step):
    """nova-compute caches its providers, and a boot fails while it has one that is gone."""

    subject = "Placement"

    names: tuple[str, ...]
    pause: Pause

    @property
    def irreversible_because(self) -> str | None:
        return "traits and aggregates that were added by hand go with a provider"

    def describe(self) -> str:
        return f"delete {counted(len(self.names), 'provider')}, and reload nova-compute"

    def run(self, target: Target) -> None:
        with self.pause.held(target):
            try:
                target.change_providers(_in_state(self.names, ProviderState.ABSENT))
            finally:
                target.reload_nova_compute()


@dataclass(frozen=True, kw_only=True)
class EndLeftoverPause(Step):
    """The run that left it may have been killed between deleting providers and telling nova-compute."""

    subject = "the compute service"

    pause: Pause

    def describe(self) -> str:
        return "reload nova-compute, and enable the service that a killed run left disabled"

    def run(self, target: Target) -> None:
        with self.pause.held(target):
            target.reload_nova_compute()


@dataclass(frozen=True, kw_only=True)
class AwaitProviders(Step):
    subject = "Placement"

    providers: tuple[ProviderChange, ...]
    fenced: tuple[str, ...] = ()  # those of them whose fence the module lifts

    def describe(self) -> str:
        totals: Counter[str] = Counter()
        for provider in self.providers:
            totals.update(provider.totals)
        parts = [f"wait until Placement has {listing(f'{count} of {name}' for name, count in totals.items())}"]
        if traits := dict.fromkeys(trait for provider in self.providers for trait in provider.traits):
            parts.append(f"add {listing(traits)}")
        if self.fenced:
            parts.append(f"lift the fence of {counted(len(self.fenced), 'provider')}")
        return ", and ".join(parts)

    def run(self, target: Target) -> None:
        target.change_providers(self.providers)


@dataclass(frozen=True, kw_only=True)
class ReleaseAllocations(Step):
    subject = "Placement"

    consumers: tuple[str, ...]
    root: str

    @property
    def irreversible_because(self) -> str | None:
        return "Placement keeps no record of an allocation"

    @property
    def runs_alone(self) -> bool:
        """A consumer can hold something on two hosts, whose writes would void each other."""
        return True

    def describe(self) -> str:
        return f"release the allocations of {counted(len(self.consumers), 'consumer')} that Nova does not know"

    def run(self, target: Target) -> None:
        target.release_allocations(self.consumers, self.root)


@dataclass(frozen=True, kw_only=True)
class SetFlavors(Step):
    subject = "flavors"
    is_routine = True  # only the module reads who has access to a private flavor

    entries: tuple[FlavorEntry, ...]
    existing: frozenset[str]  # the names of those that Nova has
    resized: tuple[str, ...] = ()

    @property
    def irreversible_because(self) -> str | None:
        deleted = [*(entry["name"] for entry in self.entries if entry.get("state") == "absent"), *self.resized]
        return f"Nova cannot restore a deleted flavor ({listing(deleted)})" if deleted else None

    def describe(self) -> str:
        return "; ".join(map(self._describe_entry, self.entries))

    def _describe_entry(self, entry: FlavorEntry) -> str:
        name = entry["name"]
        if entry.get("state") == "absent":
            return f"delete the flavor {name}"
        verb = "update" if name in self.existing else "create"
        if name in self.resized:
            verb = "delete and recreate"
        specs = ", ".join(f"{key}={value}" for key, value in entry["extra_specs"].items())
        return f"{verb} the flavor {name} with {specs}"

    def run(self, target: Target) -> None:
        target.set_flavors(self.entries)
