"""`nvidia-smi -mig`, `-r` and `vgpu -shm`."""

from gpulab.errors import LabError
from gpulab.kernel.smi.driver import Gpu, ask, exit_status, say


def set_mig(gpus: list[Gpu], enabled: bool) -> int:
    verb = "enable" if enabled else "disable"
    for gpu in gpus:
        bus_id = gpu["pci.bus_id"]
        try:
            in_effect = ask("set_mig_mode", address=gpu["address"], enabled=enabled)
        except LabError as refusal:
            say(f"Unable to {verb} MIG Mode for GPU {bus_id}: {refusal}")
            say("Terminating early due to previous errors.")
            return exit_status(refusal)
        if in_effect:
            say(f"{verb.title()}d MIG Mode for GPU {bus_id}")
        else:
            say(f"Warning: MIG mode is in pending {verb} state for GPU {bus_id}:In use by another client")
            say(f"{bus_id} is currently being used by one or more other processes. Reset it, or reboot the system.")
    say("All done.")
    return 0


def reset(gpus: list[Gpu]) -> int:
    for gpu in gpus:
        try:
            ask("reset_card", address=gpu["address"])
        except LabError as refusal:
            say(f"The following GPUs could not be reset:\n  GPU {gpu['pci.bus_id']}: {refusal}")
            return exit_status(refusal)
        say(f"GPU {gpu['pci.bus_id']} was successfully reset.")
    say("All done.")
    return 0


def set_mixed_sizes(gpus: list[Gpu], enabled: bool) -> int:
    verb = "enable" if enabled else "disable"
    for gpu in gpus:
        try:
            ask("set_mixed_sizes", address=gpu["address"], enabled=enabled)
        except LabError as refusal:
            say(f"Unable to {verb} vGPU heterogeneous mode for GPU {gpu['pci.bus_id']}: {refusal}")
            return exit_status(refusal)
        say(f"{verb.title()}d vGPU heterogeneous mode for GPU {gpu['pci.bus_id']}")
    return 0
