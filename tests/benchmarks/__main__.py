"""`make bench`: measure each figure of docs/reference/speed.md, print it beside its target, and fail on a miss."""

import os
import signal
import sys
import tempfile
from pathlib import Path

from benchmarks import audit_hosts, explaining, fleet_runs, placement_reading, planning, reporting, reruns, rolling

BENCHMARKS = {
    "gpu_host": reruns.gpu_host,
    "provision": reruns.provision,
    "pings": fleet_runs.pings,
    "growth": fleet_runs.growth,
    "placement": placement_reading.measure,
    "report": reporting.measure,
    "audit": audit_hosts.measure,
    "explain": explaining.measure,
    "plan": planning.measure,
    "roll": rolling.measure,
}


def main(names):
    if unknown := [name for name in names if name not in BENCHMARKS]:
        sys.exit(f"There is no benchmark {unknown[0]}. Choose from: {', '.join(BENCHMARKS)}.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that sites are taken down
    # The lab would fork each playbook from a warm process, which no user has.
    os.environ.setdefault("GPULAB_ANSIBLE_PLAYBOOK", str(Path(sys.executable).with_name("ansible-playbook")))
    missed = []
    for name in names or BENCHMARKS:
        print(f"{name}: {BENCHMARKS[name].__doc__}", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            for figure in BENCHMARKS[name](Path(scratch)):
                print(f"  {figure}", flush=True)
                if not figure.holds:
                    missed.append(name)
    if missed:
        sys.exit(f"Missed a target: {', '.join(dict.fromkeys(missed))}.")


if __name__ == "__main__":
    main(sys.argv[1:])
