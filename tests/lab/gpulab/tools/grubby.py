"""grubby, for one boot entry."""

import argparse
from pathlib import Path

ENTRY = Path("/boot/loader/entries/linux.conf")


def main() -> int:
    parser = argparse.ArgumentParser(prog="grubby")
    action = parser.add_mutually_exclusive_group(required=True)
    for flag in ("--info", "--update-kernel"):
        action.add_argument(flag, choices=("ALL", "DEFAULT"))
    for flag in ("--args", "--remove-args"):
        parser.add_argument(flag, type=str.split, default=[])
    options = parser.parse_args()

    head, _, line = ENTRY.read_text().partition("options ")
    if options.info:
        print(f'index=0\nkernel="/boot/vmlinuz"\nargs="{line.strip()}"')
        return 0
    # An added argument replaces every other of its name, whatever the value.
    gone = {*options.remove_args, *(word.partition("=")[0] for word in options.args)}
    kept = [word for word in line.split() if not gone & {word, word.partition("=")[0]}]
    ENTRY.write_text(f"{head}options {' '.join([*kept, *options.args])}\n")
    return 0
