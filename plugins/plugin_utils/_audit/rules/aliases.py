"""Rules about PCI aliases, across the services that must agree on them."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence

from ....module_utils._model.hardware import Card, Function
from ....module_utils._model.nova import Service, ServiceConfig
from ....module_utils._nova_conf import options
from ..._deployers.tools import Setting
from ..._fleet.commands import flavor_command
from ..._fleet.compute_host import ComputeHost
from ..._fleet.fleet import SERVED_ELSEWHERE, Fleet
from ..._fleet.gpu_request import GpuRequest
from ..._fleet.host import Host
from ..._fleet.unknown import Unknown
from ..._nova import features
from ..._nova.alias_schema import line_fault
from ..._nova.aliases import Alias, alias_class, alias_matches, alias_pci_id, alias_selects, aliases_by_name
from ..._nova.device_spec import as_boolean, device_type
from ..._nova.extra_specs import alias_counts
from ..._nova.names import AttachmentType, pci_traits
from ..._nova.offers import Offer
from ..._plan.host.subsets import NODE_TRAIT_PREFIX, PARTITION_TRAIT_PREFIX
from ..applying import change, change_everywhere
from ..findings import ERROR, WARNING, Problem
from ..outages import outage_fix
from ..phrases import PROVISION, main_file, setting, some, typed
from ..placement_tags import needs_placement
from ..register import on_compute, on_fleet, on_host
from ..stranding import alias_for

_FILTER = "PciPassthroughFilter"


@on_fleet("alias-undefined")
def undefined_in_api(fleet: Fleet) -> Iterator[Problem]:
    if not fleet.flavors_by_alias:
        return
    for host, config in fleet.configs(Service.API):
        defined = aliases_by_name(config.settings.aliases)
        # An alias on a line that Nova refuses is config-invalid.
        refused = "".join(line for line in config.settings.aliases if line_fault(line, host.release))
        for name, flavors in fleet.flavors_by_alias.items() if host.record.in_run else ():
            if name not in defined and f'"{name}"' not in refused:
                cause = f"The flavor {some(flavors)} asks for it and the API lacks it, so every boot is refused."
                yield Problem(name, cause, _defining(host, config, name), host=host.name)


def _defining(host: Host, config: ServiceConfig, name: str) -> str:
    fleet = host.fleet
    if name in fleet.aliases:
        return change(host, config, f"Add {_lines(host, name)} to {main_file(config)}")
    deletions = " and ".join(flavor_command("delete", flavor) for flavor in fleet.flavors_by_alias[name])
    if not (offered := sorted(_pci_offers(fleet), key=lambda each: (each[0].name, each[2].address))):
        return f"No service defines it, and no host offers a PCI GPU. Offer one in a pool, or run {deletions}."
    unclaimed = (each for each in offered if not _has_an_alias(each[0], each[2]))
    compute, function, offer = next(unclaimed, offered[0])
    alias = setting(host, options.ALIAS, alias_for(fleet, name, function, offer))
    edit = f"No service defines it. If it means GPUs like {offer.address} on {compute.name}, add {alias}"
    return f"{change_everywhere(fleet, options.ALIAS.users, edit)} Otherwise run {deletions}."


def _has_an_alias(host: ComputeHost, offer: Offer) -> bool:
    aliases = host.fleet.aliases
    return any(host.satisfies(GpuRequest(AttachmentType.PCI, name, 1, aliases[name]), offer) for name in aliases)


@on_compute("alias-undefined")
def undefined_in_compute(host: ComputeHost) -> Iterator[Problem]:
    """A compute needs only the aliases that it serves."""
    defined = aliases_by_name(host.settings.aliases)
    for name in host.fleet.flavors_by_alias:
        if name not in defined and _serves(host, name):
            cause = "This host has its devices, but nova-compute lacks the alias, so a resize to here fails."
            fix = change(host, host.service, f"Add {_lines(host, name)} to {main_file(host.service)}")
            yield Problem(name, cause, fix, WARNING)


def _lines(host: Host, name: str) -> str:
    return " and ".join(setting(host, options.ALIAS, alias) for alias in host.fleet.aliases[name])


def _serves(host: ComputeHost, name: str) -> bool:
    want = GpuRequest(AttachmentType.PCI, name, 1, host.fleet.aliases.get(name, ()))
    return any(host.satisfies(want, offer) for offer in host.offers.values())


@on_host("alias-differs")
def differs(host: Host) -> Iterator[Problem]:
    for config in (config for config in host.configs if config.service in options.ALIAS.users):
        for name, own in aliases_by_name(config.settings.aliases).items():
            usual = host.fleet.gpu_aliases.get(name, own)
            if _meaning(own) != _meaning(usual):
                is_api, line = config.service is Service.API, typed(config, options.ALIAS, json.dumps(own[-1]))
                effect = "a boot depends on which API answers" if is_api else "a resize to here gets other devices"
                yield Problem(
                    name,
                    f"{line.file} has `{some(map(json.dumps, own))}` and another service has "
                    f"`{some(map(json.dumps, usual))}`, so {effect}.",
                    change(host, config, f"Use one definition everywhere. Here, write {_lines(host, name)} instead"),
                    ERROR if is_api and _is_asked_for(host.fleet, name) else WARNING,
                )
    host.require_all_configs()


def _is_asked_for(fleet: Fleet, name: str) -> bool:
    """By a flavor. Taken to be so where the flavors are not known."""
    return not fleet.cloud.knows("flavors") or name in fleet.flavors_by_alias


def _meaning(aliases: Sequence[Alias]) -> set[tuple[object, ...]]:
    return {
        (
            *(str(alias.get(key)).lower() for key in ("vendor_id", "product_id", "device_type")),
            str(alias.get("numa_policy", "legacy")),
            as_boolean(alias.get("live_migratable")),
            alias_class(alias),
            frozenset(pci_traits(alias.get("traits"))),
        )
        for alias in aliases
    }


@on_fleet("alias-matches-nothing")
def matches_nothing(fleet: Fleet) -> Iterator[Problem]:
    is_unsure = False
    for name, aliases in fleet.gpu_aliases.items():
        if any(_serves(host, name) for host in fleet.seen_computes):
            continue
        fleet.require_all_offers()
        if alias_class(aliases[0]) in fleet.classes_elsewhere:
            is_unsure = True
            continue
        flavors = fleet.flavors_by_alias.get(name) if fleet.cloud.knows("flavors") else None
        if fix := outage_fix(fleet, GpuRequest(AttachmentType.PCI, name, 1, aliases)):
            cause = "The cards that it is for are out of service."
        else:
            cause, fix = _nearest_miss(fleet, aliases[0])
        effect = f" The flavor {some(flavors)} cannot boot." if flavors else ""
        yield Problem(name, cause + effect, fix, ERROR if flavors else WARNING)
    if is_unsure:
        raise Unknown(SERVED_ELSEWHERE)


def _pci_offers(fleet: Fleet) -> Iterator[tuple[ComputeHost, Function, Offer]]:
    for host in fleet.seen_computes:
        for offer in host.offers.values():
            if offer.attachment is AttachmentType.PCI and offer.address in host.functions:
                yield host, host.functions[offer.address], offer


def _is_spare(host: ComputeHost, card: Card) -> bool:
    """Whether it could be offered whole, with no harm to a guest and without being offered twice."""
    is_used = card.vgpus or host.users_of_card(card)
    return not (is_used or host.offers_on(card) or (host.is_in_placement and host.foreign_providers(card)))


def _nearest_miss(fleet: Fleet, alias: Alias) -> tuple[str, str]:
    pci_id = alias_pci_id(alias)
    if str(alias.get("traits")).startswith((PARTITION_TRAIT_PREFIX, NODE_TRAIT_PREFIX)):
        # Without its trait, or on other cards, it would hand out devices that do not belong together.
        cause = f"It is for the part of a pool that has the trait {alias['traits']}, and no host offers that part."
        return cause, f"See that gpu_pools has that pool, with `state: absent` if it is to go, and run {PROVISION}."
    for host, function, offer in _pci_offers(fleet):
        if pci_id in (None, function.pci_id):
            actual = {"device_type": device_type(function)}
            if not alias_selects(alias, offer, fleet.pci_in_placement):
                actual["resource_class"] = offer.resource_class
            kept = {
                key: alias[key]
                for key in ("name", "vendor_id", "product_id", "numa_policy", "resource_class")
                if key in alias
            }
            kind = " of ".join(actual.values())
            cause = f"`{json.dumps(alias)}` misses {offer.address} on {host.name}, which is a {kind}."
            edit = f"Write {setting(host, options.ALIAS, kept | actual)} instead"
            return cause, change_everywhere(fleet, options.ALIAS.users, edit)
    for host in fleet.seen_computes:
        if card := next((card for card in host.facts.cards if card.pci_id == pci_id and _is_spare(host, card)), None):
            tags = {name: alias[name] for name in ("resource_class", "traits") if name in alias}
            spec = setting(host, options.DEVICE_SPEC, tags | {"address": card.address})
            cause = f"{host.name} has such a card at {card.address}, but no device_spec offers it."
            return cause, change(host, host.service, f"On {host.name}, add {spec} to {main_file(host.service)}")
    cause = f"No compute host offers a device for `{json.dumps(alias)}`."
    edit = f"Correct its ids from `lspci -nn` on a compute host, or remove the alias {alias['name']}"
    fix = change_everywhere(fleet, options.ALIAS.users, edit)
    flavors = fleet.flavors_by_alias.get(str(alias["name"])) if fleet.cloud.knows("flavors") else None
    if flavors:
        fix += f" If you remove it, also run {' and '.join(flavor_command('delete', each) for each in flavors)}."
    return cause, fix


@on_fleet("alias-not-enforced")
def not_enforced(fleet: Fleet) -> Iterator[Problem]:
    relying = {
        name: alias
        for name, aliases in fleet.gpu_aliases.items()
        for alias in aliases
        if needs_placement(alias) and not fleet.is_of_former_pool(alias)
    }
    lacking = [pair for pair in fleet.configs(Service.API) if not pair[1].settings.pci_in_placement] if relying else []
    for name, alias in relying.items() if lacking else ():
        wrong = [
            f"{offer.address} on {host.name} ({offer.resource_class})"
            for host, function, offer in _pci_offers(fleet)
            if alias_matches(alias, function, offer) and not alias_selects(alias, offer, False)
        ]
        # The pools name their class ahead of time, and only where the ids alone tell them apart.
        if not wrong and alias_pci_id(alias) and fleet.is_class_of_a_pool(alias_class(alias)):
            continue
        yield Problem(
            name,
            f"pci_in_placement is off on {some(each.name for each, _ in lacking)}, so its class and traits count for "
            f"nothing and it takes any device of its type{f', such as {some(wrong[:2])}' if wrong else ''}.",
            scheduling_through_placement(lacking[0][0]),
            ERROR if (wrong or not alias_pci_id(alias)) and _is_asked_for(fleet, name) else WARNING,
        )


def scheduling_through_placement(host: Host) -> str:
    """The sentences that turn PCI in Placement on, in the order that Nova needs."""
    fleet, steps = host.fleet, []
    if tool := fleet.tool_limits.tool_without(Setting.PCI_IN_PLACEMENT):
        edit = (
            f"{tool.title} cannot turn on PCI in Placement, so an alias can choose only by vendor_id, product_id and "
            "device_type. Offer only one kind of GPU with the same ids, and write the alias with those three keys and "
            "without a class or traits"
        )
        return change_everywhere(fleet, options.ALIAS.users, edit)
    if not features.PCI_IN_PLACEMENT.is_in(host.release):
        return "Upgrade to Nova 27, which can enforce them. Then audit again."
    if any(each.offers and not each.settings.report_in_placement for each in fleet.seen_computes):
        edit = f"First set {setting(host, options.REPORT_IN_PLACEMENT, 'true')}, which cannot be undone,"
        steps.append(change_everywhere(fleet, options.REPORT_IN_PLACEMENT.users, edit))
    edit = f"Set {setting(host, options.PCI_IN_PLACEMENT, 'true')}"
    return " ".join([*steps, change_everywhere(fleet, options.PCI_IN_PLACEMENT.users, edit)])


@on_fleet("filter-missing")
def filter_missing(fleet: Fleet) -> Iterator[Problem]:
    if fleet.cloud.knows("flavors"):
        used = sorted({name for flavor in fleet.cloud.flavors for name, _ in alias_counts(flavor.extra_specs)})
    else:
        used = sorted(fleet.aliases)
    for host, config in fleet.configs(Service.SCHEDULER) if used else ():
        filters = config.settings.enabled_filters
        filters = options.default_filters(host.release.major) if filters is None else filters
        if _FILTER not in filters and host.record.in_run:
            line = setting(host, options.ENABLED_FILTERS, ",".join((*filters, _FILTER)))
            if fleet.pci_in_placement:
                effect = f"only Placement finds hosts for {some(used)}, and it knows no device_type or NUMA node"
            else:
                effect = f"it picks hosts for {some(used)} with no regard to their devices"
            yield Problem(
                host.name,
                f"The scheduler lacks {_FILTER}, so {effect}.",
                change(host, config, f"Set {line} in {typed(config, options.ENABLED_FILTERS).file}"),
                WARNING if fleet.pci_in_placement else ERROR,
                host=host.name,
            )
