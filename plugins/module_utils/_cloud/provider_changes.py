"""Bringing Placement to the states that were asked for, in an order that is safe."""

from __future__ import annotations

import dataclasses
import re
import uuid
from collections.abc import Collection, Sequence

from .._model.cloud import NOVA_PCI_TRAIT, Provider
from .._model.errors import GpuError
from .._model.wording import nearest
from . import fences
from .api import Json, poll
from .connection import Cloud
from .placement import describe, list_providers, marked_providers
from .provider_record import ProviderRecord, edit
from .provider_spec import ProviderSpec

_CUSTOM_NAME = re.compile(r"CUSTOM_[A-Z0-9_]{1,248}")
_POLL_SECONDS = 1
_OUTCOMES = ("created_resource_classes", "created_traits", "created", "updated", "fenced", "unfenced", "deleted")


def ensure_providers(
    cloud: Cloud,
    specs: Sequence[ProviderSpec],
    resource_classes: Collection[str] = (),
    traits: Collection[str] = (),
    timeout: float = 120,
    check_mode: bool = False,
    temporary: bool = False,
) -> Json:
    def having(*states: str) -> list[ProviderSpec]:
        return [spec for spec in specs if spec.state in states]

    changes = _Changes(cloud, specs, check_mode)
    new_classes = changes.missing(
        "resource_classes", set(resource_classes).union(*(s.inventories for s in having("present")))
    )
    new_traits = changes.missing("traits", set(traits).union(*(s.traits for s in having("present", "reported"))))
    changes.check_withdrawal(having("fenced"), "fence")
    changes.check_withdrawal(having("absent"), "delete")
    changes.check_withdrawal(having("draining"), "drain")
    changes.check_present(having("present"))

    changes.define("resource_classes", new_classes)
    changes.define("traits", new_traits)
    changes.drain(having("draining"))
    changes.fence(having("fenced"), temporary)
    changes.delete(having("absent"))
    changes.make_present(having("present"))
    pending = changes.await_reports(having("reported"), timeout)
    changes.unfence(having("unfenced"), temporary)
    # A real run would give those their traits.
    tags_later = {s.name: {"traits": sorted(s.traits)} for s in having("reported") if s.traits and s.name in pending}
    changes.diff["after"] = {**tags_later, **changes.diff["after"]}
    return {
        "changed": any(changes.done.values()) or bool(tags_later),
        **changes.done,
        "pending": pending,
        "diff": changes.diff,
    }


class _Changes:
    """Each step works out its change from what was read, records it, and outside check mode writes it."""

    def __init__(self, cloud: Cloud, specs: Sequence[ProviderSpec], check_mode: bool) -> None:
        self._cloud, self._placement, self._writes = cloud, cloud.placement, not check_mode
        listed = list_providers(self._placement) if specs else []
        names = {spec.name for spec in specs}
        self._listed = {key: provider for provider in listed for key in (provider.name, provider.uuid)}
        self._known = {p.name: p for p in describe(self._placement, [p for p in listed if p.name in names])}
        self.done: dict[str, list[str]] = {outcome: [] for outcome in _OUTCOMES}
        self.diff: dict[str, Json] = {"before": {}, "after": {}}

    def missing(self, kind: str, names: set[str]) -> list[str]:
        """The resource classes or traits that have to be created."""
        if not names:
            return []
        existing = {row if kind == "traits" else row["name"] for row in self._placement.get(f"/{kind}")[kind]}
        missing = sorted(names - existing)
        for name in missing:
            if not _CUSTOM_NAME.fullmatch(name):
                close = nearest(name, existing)
                raise GpuError(
                    f"{name} is not among Placement's {kind.replace('_', ' ')}, and a new name must be CUSTOM_ "
                    "followed by capitals, digits and underscores." + (f" Did you mean {close}?" if close else "")
                )
        return missing

    def check_withdrawal(self, specs: Sequence[ProviderSpec], verb: str) -> None:
        parents = {provider.parent_uuid for provider in self._listed.values()}
        for provider in self._existing(specs):
            if provider.parent_uuid is None:
                raise GpuError(f"Cannot {verb}: {provider.name} is a root provider. Name the providers of its GPUs.")
            if verb == "delete" and provider.uuid in parents:
                raise GpuError(f"Cannot delete: {provider.name} has child providers. Delete those first.")
        if verb != "drain":
            fences.refuse_if_used(self._cloud, self._existing(specs), verb)

    def check_present(self, specs: Sequence[ProviderSpec]) -> None:
        earlier: set[str] = set()
        for spec in specs:
            provider, parent = self._known.get(spec.name), self._listed.get(spec.parent or "")
            if spec.parent and not parent and spec.parent not in earlier:
                raise GpuError(f"{spec.name}: its parent {spec.parent} does not exist. List the parent before it.")
            if spec.parent and provider and not (parent and parent.uuid == provider.parent_uuid):
                raise GpuError(f"{spec.name} exists, but not under {spec.parent}. A provider cannot be moved.")
            spec.with_inventories(provider or Provider("", spec.name, ""))
            earlier.add(spec.name)

    def define(self, kind: str, names: Sequence[str]) -> None:
        for name in names:
            if self._writes:
                self._placement.insist("PUT", f"/{kind}/{name}")
            self.done[f"created_{kind}"].append(name)
            self.diff["after"].setdefault(kind, []).append(name)

    def fence(self, specs: Sequence[ProviderSpec], temporary: bool) -> None:
        exposed = [
            provider
            for provider in self._existing(specs)
            if fences.needs_fence(provider) or (not temporary and fences.is_temporary(self._cloud, provider))
        ]
        if self._writes:
            fences.fence_all(self._cloud, exposed, temporary)
        for provider in exposed:
            self._record("fenced", provider.name, dataclasses.replace(provider, fenced=True))

    def drain(self, specs: Sequence[ProviderSpec]) -> None:
        for provider in (provider for provider in self._existing(specs) if provider.is_open):
            if self._writes:
                fences.drain(self._cloud, provider)
            self._record("fenced", provider.name, dataclasses.replace(provider, fenced=True))

    def delete(self, specs: Sequence[ProviderSpec]) -> None:
        for provider in self._existing(specs):
            if self._writes:
                fences.retire(self._cloud, provider)
            self._record("deleted", provider.name, None)

    def make_present(self, specs: Sequence[ProviderSpec]) -> None:
        for spec in specs:
            found = self._known.get(spec.name)
            wanted = spec.with_traits(spec.with_inventories(found or self._create(spec)))
            if wanted != found:
                self._write(spec, wanted)
                self._record("updated" if found else "created", spec.name, wanted)

    def await_reports(self, specs: Sequence[ProviderSpec], timeout: float) -> list[str]:
        """Returns those that Nova has yet to report, which only check mode lets pass."""

        def pending() -> list[ProviderSpec]:
            return [spec for spec in specs if spec.shortfall(self._known.get(spec.name))]

        def all_arrived() -> bool:
            self._read_again(pending())
            return not pending()

        if self._writes and pending():
            poll(all_arrived, timeout, _POLL_SECONDS)
        late = [spec.name for spec in pending()]
        # Those that arrived go into service even if others did not.
        ready = [spec for spec in specs if spec.name in self._known and not (self._writes and spec.name in late)]
        for spec in ready:
            provider = self._known[spec.name]
            if NOVA_PCI_TRAIT not in provider.traits and spec.with_traits(provider) != provider:
                self._write(dataclasses.replace(spec, inventories={}), provider)
                self._record("updated", spec.name, spec.with_traits(provider))
        self.unfence(ready)
        if self._writes and late:
            causes = "; ".join(str(spec.shortfall(self._known.get(spec.name))) for spec in pending())
            raise GpuError(
                f"Nova did not report what was expected within {timeout:g} s: {causes}. "
                "Look in nova-compute's log on that host, or raise timeout."
            )
        return late

    def unfence(self, specs: Sequence[ProviderSpec], only_temporary: bool = False) -> None:
        marked = marked_providers(self._placement) if specs else set()
        for provider in self._existing(specs):
            if only_temporary and not fences.is_temporary(self._cloud, provider):
                continue
            if provider.fenced or provider.uuid in marked:
                if self._writes:
                    fences.lift(self._cloud, provider)
                self._record("unfenced", provider.name, dataclasses.replace(provider, fenced=False))

    def _existing(self, specs: Sequence[ProviderSpec]) -> list[Provider]:
        return [self._known[name] for name in dict.fromkeys(spec.name for spec in specs) if name in self._known]

    def _create(self, spec: ProviderSpec) -> Provider:
        new, parent = str(uuid.uuid4()), self._listed.get(spec.parent or "")
        provider = Provider(new, spec.name, parent.root_uuid if parent else new, parent.uuid if parent else None)
        if self._writes:
            body = {"uuid": new, "name": spec.name, "parent_provider_uuid": provider.parent_uuid}
            path = "/resource_providers"
            self._placement.insist("POST", path, body, is_done=lambda: self._placement.find(f"{path}/{new}"))
        self._listed[spec.name] = provider
        return provider

    def _write(self, spec: ProviderSpec, provider: Provider) -> None:
        def write(record: ProviderRecord) -> None:
            # Traits go first, so that inventory is never on offer without the traits that restrict it.
            traits = spec.with_traits(record.provider).traits
            if traits != record.provider.traits:
                record.put("traits", traits)
            record.update_inventories(spec.inventories)

        if self._writes:
            edit(self._placement, provider, write)

    def _read_again(self, specs: Sequence[ProviderSpec]) -> None:
        relatives = [self._listed.get(spec.parent or spec.name) for spec in specs]
        roots = {relative.root_uuid for relative in relatives if relative}
        if all(relatives):
            listed = [provider for root in roots for provider in list_providers(self._placement, in_tree=root)]
        else:
            listed = list_providers(self._placement)
        self._listed.update((key, provider) for provider in listed for key in (provider.name, provider.uuid))
        names = {spec.name for spec in specs}
        found = {p.name: p for p in describe(self._placement, [p for p in listed if p.name in names])}
        self._known = {name: provider for name, provider in self._known.items() if name not in names} | found

    def _record(self, outcome: str, name: str, after: Provider | None) -> None:
        if name not in self.done[outcome]:
            self.done[outcome].append(name)
        self.diff["before"].setdefault(name, _view(self._known.pop(name, None)))
        self.diff["after"][name] = _view(after)
        if after:
            self._known[name] = after


def _view(provider: Provider | None) -> Json | None:
    if provider is None:
        return None
    inventories = {name: {"total": e.total, "reserved": e.reserved} for name, e in provider.inventories.items()}
    return {"inventories": inventories, "traits": provider.traits, "fenced": provider.fenced}
