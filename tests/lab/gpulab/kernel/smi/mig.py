"""`nvidia-smi mig`: GPU instances and their profiles."""

import argparse
from collections.abc import Iterable
from typing import Any

from gpulab.errors import LabError
from gpulab.kernel.smi.driver import INVALID_ARGUMENT, NOT_FOUND, Gpu, ask, exit_status, say

_PROFILES_HEADING = (
    " GPU instance profiles:",
    " GPU   Name             ID    Instances   Memory     P2P    SM    DEC   ENC  ",
    "                              Free/Total   GiB              CE    JPEG  OFA",
)
_INSTANCES_HEADING = (
    " GPU instances:",
    " GPU   Name             Profile  Instance   Placement  ",
    "                          ID       ID       Start:Size",
)


def report(gpus: list[Gpu], options: argparse.Namespace) -> int | None:
    if not (options.lgip or options.lgipp or options.lgi):
        return None
    if not (gpus := _in_mig_mode(gpus)):
        return exit_status(NOT_FOUND)
    if options.lgi:
        return _print_instances(gpus)
    if options.lgip:
        _print_box(_PROFILES_HEADING, (_profile_rows(gpu, profile) for gpu in gpus for profile in gpu["profiles"]))
    else:
        say(*(_placements(gpu, profile) for gpu in gpus for profile in gpu["profiles"]), sep="\n")
    return 0


def change(gpus: list[Gpu], options: argparse.Namespace) -> int | None:
    if not (options.cgi or options.dci or options.dgi):
        return None
    if not (gpus := _in_mig_mode(gpus)):
        return exit_status(NOT_FOUND)
    if options.cgi:
        return _create(gpus, options.cgi.split(","), compute=options.C)
    return _destroy(gpus, options.gi and options.gi.split(","), compute=options.dci)


def _in_mig_mode(gpus: list[Gpu]) -> list[Gpu]:
    enabled = [gpu for gpu in gpus if gpu["mig.mode.current"]]
    if not enabled:
        say("No MIG-enabled devices found.")
    return enabled


def _create(gpus: list[Gpu], requests: list[str], compute: bool) -> int:
    """What was created before a failure stays."""
    for gpu in gpus:
        for name, _, start in (request.partition(":") for request in requests):
            try:
                profile = next((each for each in gpu["profiles"] if name in (str(each["number"]), each["name"])), None)
                if profile is None or (start and not start.isdecimal()):
                    raise LabError(INVALID_ARGUMENT)
                place = {"profile": profile["number"], "start": int(start) if start else None}
                number = ask("create_instance", address=gpu["address"], compute=compute, **place)
            except LabError as refusal:
                say(f"Unable to create a GPU instance on GPU {gpu['index']:2} using profile {name}: {refusal}")
                say(f"Failed to create GPU instances: {refusal}")
                return exit_status(refusal)
            say(
                f"Successfully created GPU instance ID {number:2} on GPU {gpu['index']:2} "
                f"using profile MIG {profile['name']} (ID {profile['number']:2})"
            )
    return 0


def _destroy(gpus: list[Gpu], numbers: list[str] | None, compute: bool) -> int:
    kind = "compute" if compute else "GPU"
    doomed = [
        (gpu, instance["number"])
        for gpu in gpus
        for instance in gpu["instances"]
        if (not numbers or str(instance["number"]) in numbers) and (instance["has_compute_instance"] or not compute)
    ]
    if not doomed:
        say(f"No {kind} instances found: {NOT_FOUND}\nFailed to destroy {kind} instances: {NOT_FOUND}")
        return exit_status(NOT_FOUND)
    for gpu, number in doomed:
        instance, card = f"GPU instance ID {number:2}", f"GPU {gpu['index']:2}"
        subject = f"compute instance ID  0 from {card} {instance}" if compute else f"{instance} from {card}"
        try:
            ask("destroy_compute_instance" if compute else "destroy_instance", address=gpu["address"], number=number)
        except LabError as refusal:
            say(f"Unable to destroy {subject}: {refusal}\nFailed to destroy {kind} instances: {refusal}")
            return exit_status(refusal)
        say(f"Successfully destroyed {subject}")
    return 0


def _print_instances(gpus: list[Gpu]) -> int:
    rows = [[_instance_row(gpu, instance)] for gpu in gpus for instance in gpu["instances"]]
    if not rows:
        say(f"No GPU instances found: {NOT_FOUND}")
        return exit_status(NOT_FOUND)
    _print_box(_INSTANCES_HEADING, rows)
    return 0


def _instance_row(gpu: Gpu, instance: dict[str, Any]) -> str:
    profile = instance["profile"]
    return (
        f"{gpu['index']:4}  MIG {profile['name']:<14}{profile['number']:4}{instance['number']:9}"
        f"{instance['start']:11}:{profile['size']}"
    )


def _profile_rows(gpu: Gpu, profile: dict[str, Any]) -> list[str]:
    multiprocessors, decoders, copiers, media = profile["engines"]
    return [
        f"{gpu['index']:4}  MIG {profile['name']:<14}{profile['number']:2}{profile['free']:6}/"
        f"{profile['max_instances']:<9}{profile['gib']:<11.2f}No{multiprocessors:7}{decoders:6}{0:6}",
        f"{copiers:62}{media:6}{media:6}",
    ]


def _placements(gpu: Gpu, profile: dict[str, Any]) -> str:
    starts = ",".join(str(start) for start in sorted(profile["starts"]))
    label = "Placements" if len(profile["starts"]) > 1 else "Placement "
    return f"GPU {gpu['index']:2} Profile ID {profile['number']:2} {label}: {{{starts}}}:{profile['size']}"


def _print_box(heading: tuple[str, ...], entries: Iterable[list[str]]) -> None:
    width = max(len(row) for row in heading)
    rule = f"+{'-' * width}+"
    say(rule, *(f"|{row:<{width}}|" for row in (*heading, "=" * width)), sep="\n")
    for rows in entries:
        say(*(f"|{row:<{width}}|" for row in rows), rule, sep="\n")
