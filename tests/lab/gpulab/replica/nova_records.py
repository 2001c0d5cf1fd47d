"""What Nova would have recorded of a server's GPUs, written into its database while nova-compute is stopped."""

import contextlib
import json
import sqlite3
import uuid
from collections.abc import Iterator, Sequence

from gpulab.folder import SiteFolder
from gpulab.replica.blueprint import Blueprint
from gpulab.replica.guests import GuestCopy
from gpulab.replica.snapshot import Json

_SPEC_KEYS = {"vendor_id": "vendor_id", "product_id": "product_id", "device_type": "dev_type"}


def record(folder: SiteFolder, blueprint: Blueprint, copies: Sequence[GuestCopy]) -> None:
    with contextlib.closing(sqlite3.connect(folder.cloud / "nova_cell1.db", timeout=60)) as cell, cell:
        for copy in copies:
            query = "SELECT flavor FROM instance_extra WHERE instance_uuid = ?"
            flavor = json.loads(cell.execute(query, [copy.server.id]).fetchone()[0])
            flavor["cur"]["nova_object.data"]["extra_specs"] = copy.original["flavor"]["extra_specs"]
            requests = list(_requests(copy, blueprint))
            cell.execute(
                "UPDATE instance_extra SET flavor = ?, pci_requests = ? WHERE instance_uuid = ?",
                [json.dumps(flavor), json.dumps(requests), copy.server.id],
            )
            for function, request in _tracked(copy, blueprint, requests):
                _insert_device(cell, copy, function, request)


def _requests(copy: GuestCopy, blueprint: Blueprint) -> Iterator[Json]:
    for part in copy.original["flavor"]["extra_specs"].get("pci_passthrough:alias", "").split(","):
        name, _, count = (word.strip() for word in part.partition(":"))
        if count.isdecimal():
            aliases = [alias for alias in _aliases(blueprint) if alias.get("name") == name]
            specs = [{key: alias[typed] for typed, key in _SPEC_KEYS.items() if typed in alias} for alias in aliases]
            yield {"alias_name": name, "count": int(count), "spec": specs or [{}], "request_id": str(uuid.uuid4())}


def _aliases(blueprint: Blueprint) -> Iterator[Json]:
    services = (service for host in blueprint.hosts for service in host.services)
    for line in dict.fromkeys(line for service in services for line in service["settings"]["aliases"]):
        with contextlib.suppress(ValueError):
            if isinstance(alias := json.loads(line), dict):
                yield alias


def _tracked(copy: GuestCopy, blueprint: Blueprint, requests: Sequence[Json]) -> Iterator[tuple[Json, Json]]:
    """A snapshot lacks Nova's PCI records. They are taken to hold what the flavor asks for, and Placement's choice."""
    providers = blueprint.cloud["providers"]
    allocated = {
        each["name"].rpartition("_")[2].lower() for each in providers if copy.original["id"] in each["allocations"]
    }
    held = [function for function in copy.host.facts["functions"] if function["address"] in copy.domain["pci_devices"]]
    held.sort(key=lambda function: (function["physfn"] or function["address"]) not in allocated)
    for request in requests:
        products = {str(spec.get("product_id", "")).lower() for spec in request["spec"]}
        for function in [each for each in held if products & {each["product_id"], ""}][: request["count"]]:
            held.remove(function)
            yield function, request


def _insert_device(cell: sqlite3.Connection, copy: GuestCopy, function: Json, request: Json) -> None:
    address, node = function["address"], copy.host.entry["hostname"]
    card: Json = next((each for each in copy.host.facts["cards"] if address in (each["address"], *each["vfs"])), {})
    is_vgpu = any(vgpu["address"] == address for vgpu in card.get("vendor_vgpus", ()))
    row = {
        "uuid": str(uuid.uuid4()),
        "compute_node_id": cell.execute(
            "SELECT id FROM compute_nodes WHERE hypervisor_hostname = ?", [node]
        ).fetchone()[0],
        "address": address,
        "vendor_id": function["vendor_id"],
        "product_id": function["product_id"],
        "dev_type": "type-VF" if function["physfn"] else "type-PF" if function["total_vfs"] else "type-PCI",
        "dev_id": "pci_" + address.replace(":", "_").replace(".", "_"),
        "label": f"label_{function['vendor_id']}_{function['product_id']}",
        "status": "allocated",
        "request_id": request["request_id"],
        "extra_info": json.dumps({"managed": "false"} if is_vgpu else {}),
        "instance_uuid": copy.server.id,
        "numa_node": card.get("numa_node"),
        "parent_addr": function["physfn"],
        "deleted": 0,
    }
    # Two domains can name one device, and Nova gives it to only one.
    cell.execute(
        f"INSERT OR IGNORE INTO pci_devices ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", [*row.values()]
    )
