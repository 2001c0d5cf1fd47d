"""`make demo`: provision a simulated site under real Nova, boot guests, and show which GPUs each one got."""

import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

from gpulab.errors import LabError
from gpulab.folder import SOURCE_ROOT
from gpulab.lifecycle import Progress
from gpulab.site import Site

_SITE = SOURCE_ROOT / "sites/demo.yml"
_POOLS = SOURCE_ROOT / "sites/demo-pools.yml"
_REPORT = Path("gpu-report")

# Each guest's flavor, and how many GPUs it must get. The last finds both TITAN X taken.
_GUESTS = (("g1.a100-10c", 1), ("g1.a100-10c", 1), ("g1.t4-4q", 1), ("g2.titanx", 2), ("g2.titanx", 0))


def main() -> int:
    began = time.monotonic()

    def progress(message: str) -> None:
        print(f"[{time.monotonic() - began:5.1f} s] {message}", flush=True)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with tempfile.TemporaryDirectory() as scratch, Site.up(_SITE, Path(scratch, "site"), progress) as site:
            progress(f"Provisioning these pools:\n{_POOLS.read_text().removeprefix('---')}")
            _play(site, "provision")
            _boot_guests(site, progress)
            shutil.copytree(site.folder.path / "report", _REPORT, dirs_exist_ok=True)
            progress(f"The reports are in {_REPORT}/. Taking the site down")
    except LabError as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    progress("Done")
    return 0


def _play(site: Site, name: str) -> None:
    if site.playbook(f"gpufleet.compute.{name}", f"--extra-vars=@{_POOLS}", echo=True).rc:
        raise LabError(f"gpufleet.compute.{name} failed.")


def _boot_guests(site: Site, progress: Progress) -> None:
    progress("Booting guests")
    for number, (flavor, count) in enumerate(_GUESTS, 1):
        server = site.boot(flavor, name=f"guest-{number}")
        gpus = site.gpus(server)
        got = ", ".join(f"{gpu.name} on {gpu.address}" for gpu in gpus) or (server.fault or "").strip()
        progress(f"{server.name}  {flavor:<12} {server.status:<7} {server.hypervisor or '-':<14} {got}")
        if len(gpus) != count:
            raise LabError(f"{server.name} should have {count} GPUs.")


if __name__ == "__main__":
    sys.exit(main())
