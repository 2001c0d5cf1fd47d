"""nvidia-smi, as far as listing cards and their vGPU types."""

import argparse
from typing import Any

from gpulab import control
from gpulab.address import Address

_EXIT_BAD_ARGUMENT, _EXIT_NOT_FOUND = 2, 6
_QUERY_FIELDS = ("index", "name", "uuid", "pci.bus_id")
_VALUE_COLUMN = 42

Gpu = dict[str, Any]


def main() -> int:
    parser = argparse.ArgumentParser(prog="nvidia-smi", allow_abbrev=False)
    parser.add_argument("command", nargs="?", choices=["vgpu"])
    parser.add_argument("-i", "--id")
    parser.add_argument("--query-gpu")
    parser.add_argument("--format", default="")
    for flags in ("-L --list-gpus", "-s --supported", "-v --verbose"):
        parser.add_argument(*flags.split(), action="store_true")
    options = parser.parse_args()

    gpus = control.call(control.INSIDE / control.KERNEL, "nvidia_gpus")
    if options.id:
        gpus = [gpu for gpu in gpus if any(_is_named(gpu, name) for name in options.id.split(","))]
    if not gpus:
        print("No devices were found")
        return _EXIT_NOT_FOUND
    if options.command == "vgpu" and options.supported:
        _print_types(gpus, options.verbose)
    elif options.query_gpu:
        return _print_query(gpus, options.query_gpu.split(","), header="noheader" not in options.format)
    elif options.list_gpus:
        for gpu in gpus:
            print(f"GPU {gpu['index']}: {gpu['name']} (UUID: {gpu['uuid']})")
    else:
        parser.error("the lab imitates only -L, --query-gpu and vgpu -s")
    return 0


def _is_named(gpu: Gpu, name: str) -> bool:
    try:
        return Address.parse(name) == Address.parse(gpu["pci.bus_id"])
    except ValueError:
        return name in (str(gpu["index"]), gpu["uuid"])


def _print_types(gpus: list[Gpu], verbose: bool) -> None:
    for gpu in gpus:
        print(f"GPU {gpu['pci.bus_id']}")
        for vgpu_type in gpu["types"]:
            if not verbose:
                print(f"    {vgpu_type['Name']}")
                continue
            for index, (label, value) in enumerate(vgpu_type.items()):
                print(f"{' ' * (8 if index else 4)}{label}".ljust(_VALUE_COLUMN) + f": {value}")
        print()


def _print_query(gpus: list[Gpu], fields: list[str], header: bool) -> int:
    for field in fields:
        if field not in _QUERY_FIELDS:
            print(f'Field "{field}" is not a valid field to query.')
            return _EXIT_BAD_ARGUMENT
    if header:
        print(*fields, sep=", ")
    for gpu in gpus:
        print(*(gpu[field] for field in fields), sep=", ")
    return 0
