"""Makes a host's virsh and libvirt-python report the versions that its site file chose.

libvirt's test driver always gives the machine's own libvirt and a hypervisor `TEST 0.0.2`.
"""

import shlex
import shutil
from pathlib import Path

from gpulab.spec import HostSpec, Version

_VIRSH = Path("/usr/bin/virsh")
_REAL_VIRSH = Path("/usr/libexec/gpulab/virsh")
_BINDINGS = ("lib/python3*/*-packages/libvirt.py", "lib64/python3*/site-packages/libvirt.py")
_WRAPPER = """#!/bin/bash
[[ "$*" == *version* ]] || exec {virsh} "$@"
set -o pipefail
{virsh} "$@" | sed -E {script}
"""


def install(host: HostSpec) -> None:
    """Change the programs in the current root, which must already be the host's."""
    if host.libvirt_version or host.qemu_version:
        _wrap_virsh(host.libvirt_version, host.qemu_version)
        _extend_binding(host.libvirt_version, host.qemu_version)


def _wrap_virsh(libvirt: Version | None, qemu: Version | None) -> None:
    if not _VIRSH.exists():
        return
    edits = []
    if libvirt:
        labels = "Compiled against library|Using library|Using API|Running against daemon"
        edits += [f"/^({labels}):/s/[0-9.]+$/{libvirt}/", rf"s/^[0-9]+\.[0-9]+\.[0-9]+$/{libvirt}/"]
    if qemu:
        edits += ["s/^Using API: TEST/Using API: QEMU/", f"s/^(Running hypervisor:).*/\\1 QEMU {qemu}/"]
    _REAL_VIRSH.parent.mkdir(parents=True)
    shutil.copy(_VIRSH, _REAL_VIRSH)
    _VIRSH.write_text(_WRAPPER.format(virsh=_REAL_VIRSH, script=shlex.quote("; ".join(edits))))


def _extend_binding(libvirt: Version | None, qemu: Version | None) -> None:
    answers: dict[str, object] = {}
    if libvirt:
        answers["getLibVersion"] = libvirt.number
    if qemu:
        answers |= {"getVersion": qemu.number, "getType": "QEMU"}
    for path in (path for pattern in _BINDINGS for path in Path("/usr").glob(pattern)):
        with path.open("a") as binding:
            binding.writelines(f"\nvirConnect.{name} = lambda self: {answer!r}\n" for name, answer in answers.items())
