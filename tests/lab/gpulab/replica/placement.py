"""The snapshot's providers and allocations, put into the replica's Placement under their own UUIDs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from gpulab.errors import LabError
from gpulab.replica.blueprint import Blueprint, HostCopy
from gpulab.replica.snapshot import Json
from gpulab.site import Site

_MICROVERSION = "1.28"
_FENCE_AGGREGATE = "0f6d5c0e-2b87-4c0b-8a57-000000000000"
_PCI_TRAIT = "COMPUTE_MANAGED_PCI_DEVICE"


class Placement:
    def __init__(self, site: Site, blueprint: Blueprint) -> None:
        self._site, self._blueprint = site, blueprint
        roots = {each["name"]: each["uuid"] for each in self._call("GET", "/resource_providers")["resource_providers"]}
        self._roots = {host.name: roots[host.entry["hostname"]] for host in blueprint.hosts if host.record["facts"]}

    def largest(self, host: HostCopy) -> dict[str, int]:
        """By class, the most that one guest can have."""
        return {name: each["max_unit"] for name, each in self._read(self._roots[host.name], "inventories").items()}

    def copy_roots(self) -> None:
        """Nova sets a node's totals, so its ratios are what gives it the original's room."""
        for host in self._blueprint.hosts:
            if not host.root:
                continue
            uuid, ratios = self._roots[host.name], host.root.get("allocation_ratios", {})
            inventories = self._read(uuid, "inventories")
            for name in inventories.keys() & host.root["inventories"].keys():
                theirs, ours = (
                    each[name]["total"] - each[name]["reserved"] for each in (host.root["inventories"], inventories)
                )
                inventories[name]["allocation_ratio"] = theirs * ratios.get(name, 1) / ours
            self._write(uuid, "inventories", inventories)
            custom = [trait for trait in host.root["traits"] if trait.startswith("CUSTOM_")]
            self._set_traits(uuid, [*self._read(uuid, "traits"), *custom])

    def copy_children(self, consumers: Mapping[str, str | None]) -> None:
        """`consumers` has each server's id in the replica, or None for a server or migration that it lacks."""
        claims: dict[str, Json] = defaultdict(dict)
        for host, provider in self._children():
            self._create(host, provider)
            for original, resources in provider["allocations"].items():
                if consumer := consumers.get(original, original):
                    claims[consumer][provider["uuid"]] = {"resources": resources}
        for consumer, allocations in claims.items():
            self._allocate(consumer, allocations)
        for _, provider in self._children():
            ratios = provider.get("allocation_ratios", {})
            inventories = {
                name: {"total": each["total"], "reserved": each["reserved"], "allocation_ratio": ratios.get(name, 1)}
                for name, each in provider["inventories"].items()
            }
            self._write(provider["uuid"], "inventories", inventories)

    def differences(self) -> Iterator[str]:
        """What the replica's Nova has made of the providers since."""
        for host in (host for host in self._blueprint.hosts if host.root):
            tree = self._call("GET", f"/resource_providers?in_tree={self._roots[host.name]}")["resource_providers"]
            now = {
                each["name"]: self._read(each["uuid"], "inventories") for each in tree if each["parent_provider_uuid"]
            }
            then = {provider["name"]: provider["inventories"] for owner, provider in self._children() if owner is host}
            for name in sorted(now.keys() | then.keys()):
                if (before := _totals(then.get(name))) != (after := _totals(now.get(name))):
                    yield f"Nova changed the provider {name} from {before} to {after}."

    def _children(self) -> Iterator[tuple[HostCopy, Json]]:
        """Parents come first."""
        for host in self._blueprint.hosts:
            parents = {host.root["uuid"]} if host.root else set()
            while level := [each for each in self._blueprint.cloud["providers"] if each["parent_uuid"] in parents]:
                yield from ((host, provider) for provider in level)
                parents = {provider["uuid"] for provider in level}

    def _create(self, host: HostCopy, provider: Json) -> None:
        uuid, is_on_root = provider["uuid"], provider["parent_uuid"] == provider["root_uuid"]
        parent = self._roots[host.name] if is_on_root else provider["parent_uuid"]
        self._call(
            "POST", "/resource_providers", {"uuid": uuid, "name": provider["name"], "parent_provider_uuid": parent}
        )
        for name in (name for name in provider["inventories"] if name.startswith("CUSTOM_")):
            self._call("PUT", f"/resource_classes/{name}")
        # Placement lets an inventory shrink below what is allocated, but takes no such allocation.
        used = [count for resources in provider["allocations"].values() for count in resources.values()]
        self._write(uuid, "inventories", {name: {"total": sum(used) + 1} for name in provider["inventories"]})
        self._set_traits(uuid, provider["traits"])
        if provider.get("fenced") and _PCI_TRAIT in provider["traits"]:
            self._write(uuid, "aggregates", [_FENCE_AGGREGATE])

    def _set_traits(self, uuid: str, traits: list[str]) -> None:
        for trait in (trait for trait in traits if trait.startswith("CUSTOM_")):
            self._call("PUT", f"/traits/{trait}")
        self._write(uuid, "traits", sorted(set(traits)))

    def _allocate(self, consumer: str, allocations: Json) -> None:
        unowned = {"project_id": "replica", "user_id": "replica", "consumer_generation": None}
        held = unowned | self._call("GET", f"/allocations/{consumer}")
        self._call("PUT", f"/allocations/{consumer}", held | {"allocations": held["allocations"] | allocations})

    def _read(self, uuid: str, part: str) -> Any:
        return self._call("GET", f"/resource_providers/{uuid}/{part}")[part]

    def _write(self, uuid: str, part: str, value: object) -> None:
        generation = self._call("GET", f"/resource_providers/{uuid}")["generation"]
        self._call(
            "PUT", f"/resource_providers/{uuid}/{part}", {part: value, "resource_provider_generation": generation}
        )

    def _call(self, method: str, path: str, body: object = None) -> Any:
        response = self._site.cloud.placement.request(path, method, json=body, microversion=_MICROVERSION)
        if not response.ok:
            raise LabError(f"Placement answered {method} {path} with {response.status_code}: {response.text}")
        return response.json() if response.content else None


def _totals(inventories: Json | None) -> str:
    listed = ", ".join(f"{each['total']} {name}" for name, each in sorted((inventories or {}).items()))
    return "absent" if inventories is None else listed or "empty"
