"""Servers in a world of values, each in one of the states that Nova can leave it in."""

from dataclasses import dataclass, replace

from unit.plan.world import uuid_of

from ansible_collections.gpufleet.compute.plugins.module_utils._model.cloud import Flavor, Migration, Server
from ansible_collections.gpufleet.compute.plugins.plugin_utils._nova.names import AttachmentType, provider_name


@dataclass(frozen=True)
class State:
    status: str
    domain: str | None  # running or stopped
    on_host: bool = True
    task_state: str | None = None
    move: str | None = None  # whether it is leaving the host or arriving there


STATES = {
    "running": State("ACTIVE", "running"),
    "stopped": State("SHUTOFF", "stopped"),
    "error": State("ERROR", "stopped"),
    "shelved": State("SHELVED", "stopped"),
    "suspended": State("SUSPENDED", "stopped"),
    "undefined": State("SHUTOFF", None),
    "building": State("BUILD", None, task_state="spawning"),
    "arriving": State("RESIZE", None, task_state="resize_migrating", move="arriving"),
    "unconfirmed": State("VERIFY_RESIZE", None, move="leaving"),
    "offloaded": State("SHELVED_OFFLOADED", None, on_host=False),
}


def add_server(world, flavor_name, state="running", *, name="web", host="gpu1", card=None):
    """It gets the first GPU that the host offers, or the first of `card`. Returns that device."""
    host, state, server_id = world.hosts[host], STATES[state], uuid_of(name)
    offer = next(offer for offer in host.offers if card in (None, host.facts.card_of(offer.address).address))
    gpu = next(gpu for gpu in host.gpus if gpu.address == host.facts.card_of(offer.address).address)
    device = next((vgpu.device for vgpu in gpu.vgpus if vgpu.parent == offer.address), offer.address)
    flavor, node, consumer = world.flavors[flavor_name], host.name, server_id
    if state.move:
        node = "elsewhere"
        source, destination = (host.name, node) if state.move == "leaving" else (node, host.name)
        world.migrations.append(Migration(uuid_of(f"move of {name}"), server_id, "finished", source, destination))
    if state.move == "leaving":
        flavor, consumer = Flavor("cpu", 1, 512, 1), uuid_of(f"move of {name}")
    world.servers.append(
        Server(
            id=server_id,
            name=name,
            status=state.status,
            flavor=replace(flavor, extra_specs=dict(flavor.extra_specs)),
            task_state=state.task_state,
            hypervisor_hostname=node if state.on_host else None,
            project_id="0" * 32,
            project_name="research",
        )
    )
    if state.domain:
        host.boot(name, device, running=state.domain == "running")
    provider = provider_name(
        host.name, offer.attachment, offer.address if offer.attachment is AttachmentType.MDEV else gpu.address
    )
    if state.on_host and provider in host.providers:
        host.providers[provider] = _allocated(host.providers[provider], consumer)
    return device


def _allocated(provider, consumer):
    [(resource_class, inventory)] = provider.inventories.items()
    return replace(
        provider,
        allocations=provider.allocations | {consumer: {resource_class: 1}},
        inventories={resource_class: replace(inventory, used=inventory.used + 1)},
    )
