"""modprobe, for the host's imitated kernel."""

import argparse
import os
import sys

from gpulab import control
from gpulab.errors import LabError


def main() -> int:
    parser = argparse.ArgumentParser(prog="modprobe")
    parser.add_argument("modules", nargs="+")
    for flags in ("-a --all", "-r --remove", "-n --dry-run", "-q --quiet", "-v --verbose"):
        parser.add_argument(*flags.split(), action="store_true")
    options = parser.parse_intermixed_args()

    kernel = control.INSIDE / control.KERNEL
    # Without --all or --remove, whatever follows the first name is a parameter of that module.
    for given in options.modules if options.all or options.remove else options.modules[:1]:
        name = given.replace("-", "_")
        try:
            if name not in control.call(kernel, "modules")["installed"]:
                raise LabError(f"Module {given} not found in directory /lib/modules/{os.uname().release}")
            if not options.dry_run:
                control.call(kernel, "unload_module" if options.remove else "load_module", name=name)
        except LabError as error:
            if not options.quiet:
                print(f"modprobe: FATAL: {error}", file=sys.stderr)
            return 1
    return 0
