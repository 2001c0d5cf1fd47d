"""An audit's snapshot.json, checked as far as a replica depends on it."""

import json
from pathlib import Path
from typing import Any

from gpulab.errors import LabError

Json = dict[str, Any]

_FORMAT = 1
_LARGEST_BYTES = 2**30

# A list stands for its items, a pair with None for what may be null, and the key `str` for all of a mapping's values.
_FUNCTION = {"address": str, "vendor_id": str, "product_id": str, "pci_class": str}
_CARD = _FUNCTION | {"model": str, "vfs": [str], "mdevs": [{"uuid": str, "type": str, "parent": str}]}
_DOMAIN = {"name": str, "uuid": str, "running": bool, "pci_devices": [str], "mdevs": [str]}
_FACTS = {"hostname": str, "libvirt": {"domains": [_DOMAIN]}, "cards": [_CARD], "functions": [_FUNCTION]}
_NOVA = {"services": [{"service": str, "settings": {"aliases": [str]}, "lines": [{"section": str, "name": str}]}]}
_FLAVOR = {"name": str, "vcpus": int, "ram": int, "disk": int, "extra_specs": {str: str}}
_PROVIDER = {
    "uuid": str,
    "name": str,
    "root_uuid": str,
    "parent_uuid": (str, None),
    "traits": [str],
    "inventories": {str: {"total": int, "reserved": int}},
    "allocations": {str: {str: int}},
}
_CLOUD = {
    "providers": [_PROVIDER],
    "hypervisors": [{"uuid": str, "enabled": bool}],
    "flavors": [_FLAVOR],
    "servers": [{"id": str, "name": str, "status": str, "flavor": _FLAVOR}],
    "migrations": [{"uuid": str}],
    "unread": {str: str},
}
_HOST = {"name": str, "is_controller": bool, "facts": (_FACTS, None), "nova": (_NOVA, None)}
_SNAPSHOT = {"hosts": [_HOST], "cloud": (_CLOUD, None)}


def load(path: Path) -> Json:
    try:
        if path.stat().st_size > _LARGEST_BYTES:
            raise LabError(f"{path} is larger than 1 GiB, which no snapshot is.")
        snapshot = json.loads(path.read_bytes())
    except OSError as error:
        raise LabError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise LabError(f"{path} is cut short or is no JSON ({error}). Copy it again.") from error
    if not isinstance(snapshot, dict) or not isinstance(snapshot.get("format"), int) or "hosts" not in snapshot:
        raise LabError(f"{path} is no snapshot. Give the snapshot.json that an audit wrote.")
    if snapshot["format"] > _FORMAT:
        raise LabError(f"{path} has format {snapshot['format']}, and this lab reads up to {_FORMAT}. Upgrade it.")
    _check(snapshot, _SNAPSHOT, f"{path} is damaged: ")
    return snapshot


def _check(value: Any, shape: Any, where: str) -> None:
    if isinstance(shape, tuple):
        if value is not None:
            _check(value, shape[0], where)
    elif not issubclass(type(value), shape if isinstance(shape, type) else type(shape)):
        raise LabError(f"{where} is missing or of the wrong type.")
    elif isinstance(shape, list):
        for index, item in enumerate(value):
            _check(item, shape[0], f"{where}[{index}]")
    elif isinstance(shape, dict):
        for key in value if str in shape else shape:
            _check(value.get(key), shape.get(key, shape.get(str)), f"{where}.{key}")
