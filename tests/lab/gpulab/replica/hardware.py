"""A host's cards, and the other devices that matter to them, as entries of a site file."""

from collections.abc import Iterator, Sequence

from gpulab import spec
from gpulab.errors import LabError
from gpulab.kernel.boot import boot
from gpulab.kernel.drivers import DRIVERS
from gpulab.replica import models
from gpulab.replica.snapshot import Json

_BRIDGES = ("0600", "0604")
_NVSWITCH_CLASS = "0680"
_DIVISION = ("mdevs", "vgpus", "mig", "mixed_sizes")


def host_entry(record: Json, all_cards: Sequence[Json], notes: list[str]) -> Json:
    facts = record["facts"]
    entry: Json = {
        "iommu": facts["iommu"]["enabled"],
        "interrupt_remapping": facts["iommu"]["enabled"] and facts["iommu"]["interrupts_isolated"] is not False,
        "vgpu_driver": bool(facts["vgpu_driver"]),
        "nvidia_smi": "nvidia-smi" in facts["tools"],
    }
    functions = {function["address"]: function for function in facts["functions"]}
    cards: list[Json] = []
    groups: dict[int, str] = {}
    for device in (*facts["cards"], *_other_devices(record, functions)):
        twins = [card for card in all_cards if models.pci_id(card) == models.pci_id(device)]
        card = _card(device, functions, twins, notes) | _drivers(device, functions, entry["vgpu_driver"], notes)
        if accepted := _as_far_as_it_boots(entry, card, notes):
            group = device["iommu_group"]
            first = device["address"] if group is None else groups.setdefault(group, device["address"])
            cards.append(accepted | ({} if first == device["address"] else {"iommu_group_of": first}))
        if device.get("holds_console"):
            notes.append(f"{device['address']} holds the console, which no card of the lab does.")
    return entry | {"cards": cards}


def _other_devices(record: Json, functions: dict[str, Json]) -> Iterator[Json]:
    """Those that share a card's IOMMU group, that a guest has, or that Nova's settings mention."""
    facts = record["facts"]
    services = record["nova"]["services"] if record["nova"] else []
    settings = " ".join(line["value"] or "" for service in services for line in service["lines"]).lower()
    wanted = {address for card in facts["cards"] for address in card["group_members"]}
    wanted |= {address for domain in facts["libvirt"]["domains"] for address in domain["pci_devices"]}
    wanted |= {
        address
        for address, function in functions.items()
        if address.partition(":")[2] in settings
        or f'"{function["product_id"]}"' in settings
        or function["pci_class"].startswith(_NVSWITCH_CLASS)
    }
    on_cards = {address for card in facts["cards"] for address in (card["address"], *card["siblings"])}
    for address in sorted({functions[each]["physfn"] or each for each in wanted & functions.keys()} - on_cards):
        if not functions[address]["pci_class"].startswith(_BRIDGES):
            vfs = sorted(each for each, function in functions.items() if function["physfn"] == address)
            yield functions[address] | {"vfs": vfs}


def _card(device: Json, functions: dict[str, Json], twins: Sequence[Json], notes: list[str]) -> Json:
    known = models.catalogued(device)
    card: Json = {
        "model": known.name if known else models.described(device, functions, twins, notes),
        "address": device["address"],
    }
    # A card whose VFs are off does not show its mechanism, which depends on the host's kernel.
    if known and device.get("mechanism") in ("sriov-mdev", "vendor-vfio"):
        card["mechanism"] = device["mechanism"]
    if device.get("numa_node") is not None:
        card["numa_node"] = device["numa_node"]
    mig = device.get("mig")
    state = {
        "vfs": len(device["vfs"]),
        "mdevs": device.get("mdevs"),
        "vgpus": [{"type": each["type"], "parent": each["address"]} for each in device.get("vendor_vgpus", ())],
        "mig": mig and mig["enabled"] and ([f"{each['profile']}:{each['start']}" for each in mig["instances"]] or True),
        "mixed_sizes": device.get("mixed_sizes"),
    }
    return card | {key: value for key, value in state.items() if value}


def _drivers(device: Json, functions: dict[str, Json], has_vgpu_driver: bool, notes: list[str]) -> Json:
    names = []
    for function in (device, *(functions[address] for address in device.get("siblings", ()))):
        name = function["driver"] or "none"
        if name != "none" and (name not in DRIVERS or (DRIVERS[name].module == "nvidia" and not has_vgpu_driver)):
            stand_in = "nouveau" if name == "nvidia" else "none"
            notes.append(f"The lab lacks the driver {name}, so {function['address']} is on {stand_in}.")
            name = stand_in
        names.append(name)
    return {"driver": names}


def _as_far_as_it_boots(host: Json, card: Json, notes: list[str]) -> Json | None:
    """The lab's driver is stricter than a snapshot, so one odd card must not cost the whole replica."""
    complaint = _complaint(host, card)
    if not complaint:
        return card
    undivided = {key: value for key, value in card.items() if key not in _DIVISION}
    boots = not _complaint(host, undivided)
    notes.append(f"{card['address']} is {'without its vGPUs' if boots else 'left out'}: {complaint}")
    return undivided if boots else None


def _complaint(host: Json, card: Json) -> str | None:
    try:
        boot(spec.parse({"cloud": False, "hosts": {"host": host | {"cards": [card]}}}).hosts["host"])
    except LabError as error:
        return str(error).rpartition("host: ")[2]
    return None
