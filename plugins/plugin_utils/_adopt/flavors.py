"""The cloud's flavors. A pool lists one only if `provision` would leave it exactly as it is."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...module_utils._model.cloud import Flavor
from ...module_utils._model.errors import GpuError
from ...module_utils._model.wording import listing
from .._config.pools import default_class, parse_pools
from .._fleet.fleet import Fleet
from .._fleet.gpu_request import GpuRequest
from .._nova.aliases import ALIAS_SPEC, alias_requests
from .._nova.names import VGPU, AttachmentType
from .._plan.fleet.flavors import plan_flavors
from .._plan.fleet.plan import FleetPlan
from .drafts import Draft
from .entries import Entry


def adopt_flavors(fleet: Fleet, drafts: Sequence[Draft], plan: FleetPlan) -> Iterator[str]:
    """Adds flavors to the drafts, and yields a note on each that it leaves."""
    for flavor in sorted(fleet.gpu_flavors, key=lambda each: each.name):
        try:
            wants = fleet.wants(flavor)
            draft = _pool_of(wants, drafts)
            entry = _entry(flavor, wants, draft)
            _require_no_change(flavor, entry, draft, plan)
            draft.flavors.append(entry)
        except GpuError as error:
            yield f"The flavor {flavor.name} is in no pool, and stays as it is. {error}"


def _pool_of(wants: Sequence[GpuRequest], drafts: Sequence[Draft]) -> Draft:
    serving = [draft for draft in drafts if any(_serves(draft, want) for want in wants)]
    if not serving:
        raise GpuError(f"It asks for {listing(wants)}, which no pool has.")
    is_shared = len(serving) > 1 and not all(want.name == VGPU for want in wants)
    if is_shared or not all(_serves(serving[0], want) for want in wants):
        raise GpuError(f"It asks for {listing(wants)}, which is not one pool's alone.")
    return serving[0]


def _serves(draft: Draft, want: GpuRequest) -> bool:
    if want.attachment is AttachmentType.PCI:
        return draft.attachment is AttachmentType.PCI and draft.alias == want.name
    if draft.attachment is not AttachmentType.MDEV or draft.resource_class != want.name:
        return False
    return want.name != VGPU or any(
        claim.host.is_in_placement and claim.host.satisfies(want, offer)
        for claim in draft.claims
        for offer in claim.host.offers_on(claim.card)
        if claim.kind and offer.mdev_type == claim.kind.id
    )


def _entry(flavor: Flavor, wants: Sequence[GpuRequest], draft: Draft) -> Entry:
    implied = f"resources[^:]*:{draft.resource_class}" if draft.attachment is AttachmentType.MDEV else ALIAS_SPEC
    if draft.resource_class == VGPU:
        implied += f"|trait[^:]*:{default_class(draft.name)}"
    specs = {key: value for key, value in sorted(flavor.extra_specs.items()) if not re.fullmatch(implied, key)}
    if len(wants) > 1 and specs.get("group_policy") == "none":
        del specs["group_policy"]
    requests = alias_requests(flavor.extra_specs.get(ALIAS_SPEC, "")) if draft.attachment is AttachmentType.PCI else []
    if others := [f"{name}:{count}" for name, count in requests if name != draft.alias]:
        specs[ALIAS_SPEC] = ",".join(others)
    sizes = {"gpus": sum(want.count for want in wants), "vcpus": flavor.vcpus, "ram": flavor.ram, "disk": flavor.disk}
    is_plain = draft.resource_class == VGPU and not any(default_class(draft.name) in want.required for want in wants)
    optional = {"any_pool": is_plain, "extra_specs": specs}
    return {"name": flavor.name, **sizes, **{key: value for key, value in optional.items() if value}}


def _require_no_change(flavor: Flavor, entry: Entry, draft: Draft, plan: FleetPlan) -> None:
    if not flavor.is_public:
        raise GpuError(f"It is private. To manage it, list it in pool {draft.name} with its `projects`.")
    if not flavor.name.isprintable() or flavor.name != flavor.name.strip():
        raise GpuError("A pool cannot spell its name.")
    if twin := next((each for each in draft.flavors if each["name"].lower() == flavor.name.lower()), None):
        raise GpuError(f"Its name differs from {twin['name']} only in case.")
    planned = next(each for each in plan.scope.pools if each.pool.name == draft.name)
    stub = {"name": draft.name, "alias": draft.alias, "resource_class": draft.resource_class, "state": "absent"}
    (parsed,) = parse_pools([stub | {"flavors": [entry]}])
    alone = replace(planned, pool=replace(planned.pool, flavors=parsed.flavors))
    orders = plan_flavors(plan.scope, plan.scheduling.through_placement, [alone])[draft.name].entries
    if not orders:
        raise GpuError(f"Pool {draft.name} has no card in service yet.")
    changed = sorted(orders[0]["extra_specs"].items() - flavor.extra_specs.items())
    edits = [
        *(f"gain {key}={value}" for key, value in changed),
        *(f"lose {k}" for k in orders[0]["remove_extra_specs"]),
    ]
    if edits:
        raise GpuError(f"In pool {draft.name} it would {listing(edits)}.")
