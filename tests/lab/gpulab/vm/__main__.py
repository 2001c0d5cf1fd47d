"""The virtual machine's command line."""

import argparse
import os
import signal
import sys
from pathlib import Path

from gpulab.errors import LabError
from gpulab.vm import image, lifecycle
from gpulab.vm.folder import VmFolder
from gpulab.vm.handle import Vm

_COMMANDS = {
    "image": "build the image unless it is cached, and print its path",
    "up": "boot a fresh copy of the image",
    "ssh": "open a shell in the machine",
    "down": "end the machine and delete its folder",
}


def main() -> int:
    options = _parser().parse_args()
    # A terminated `up` must clean up as an interrupted one does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        _carry_out(options.command, VmFolder(options.dir))
    except LabError as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m gpulab.vm", description="A GPU host with a real kernel, in QEMU.")
    commands = parser.add_subparsers(required=True, dest="command", metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        command.add_argument("--dir", type=Path, default=Path(".lab"), help="the machine's folder (default: .lab)")
    return parser


def _carry_out(command: str, folder: VmFolder) -> None:
    if command == "image":
        print(image.disk())
    elif command == "up":
        lifecycle.up(folder)
        print(f"The machine is up.\n  ansible-playbook -i {folder.inventory} PLAYBOOK")
    elif command == "ssh":
        os.execvp("ssh", Vm(folder.path).ssh)
    else:
        lifecycle.down(folder)


if __name__ == "__main__":
    sys.exit(main())
