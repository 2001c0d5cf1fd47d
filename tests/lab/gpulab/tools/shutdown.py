"""`shutdown -r` and `reboot`. They return at once, and the host goes down after them."""

import sys

from gpulab import control


def main() -> int:
    if not sys.argv[0].endswith("reboot") and "-r" not in sys.argv:
        print("A simulated host can only reboot.", file=sys.stderr)
        return 1
    control.call(control.INSIDE / control.SYSTEMD, "reboot")
    return 0
