"""The one script that runs in a guest, however the guest is reached, and the reader of what it prints."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .._model.address import is_address, parse_address
from .._model.errors import GpuError
from .._model.guest import MOST_GPUS, Access, GuestGpu, GuestView, plain

LONGEST_OUTPUT = 128 * 1024

# It needs only a POSIX shell and BusyBox's tools. A console is shared with the kernel, so each line is framed and the
# last one counts the others. nvidia-smi would load a driver that is not loaded, so it runs only where one is bound.
# In a UTF-8 locale, grep and sed would drop or spoil a line with a byte that is not UTF-8.
SCRIPT = r"""
PATH=$PATH:/usr/local/bin:/usr/bin:/bin
export LC_ALL=C
list_gpus() {
  readable= bound=
  for device in /sys/bus/pci/devices/*; do
    read -r class <"$device/class" || continue
    readable=yes
    case $class in 0x03* | 0x12*) ;; *) continue ;; esac
    driver=$(readlink "$device/driver")
    echo "pci ${device##*/} $(cat "$device/vendor") $(cat "$device/device") $class ${driver##*/}"
    [ "${driver##*/}" != nvidia ] || bound=yes
  done
  [ -n "$readable" ] || echo unreadable
  [ -n "$bound" ] && command -v nvidia-smi >/dev/null || return 0
  if answer=$(timeout 20 nvidia-smi -q 2>&1); then
    printf '%s\n' "$answer" | tr -s ' ' |
      sed -e '/^ Fabric$/{' -e 'n;s/^ State/ Fabric State/' -e 'n;s/^ Status/ Fabric Status/' -e '}' |
      grep -E '^(GPU |(Driver|KMD) Version)|^ (Product Name|License Status|Fabric Stat|.* Memory Usage|Total :.*MiB)' |
      sed 's/^ */smi /'
  else
    echo "failed $(printf '%s\n' "${answer:-nvidia-smi gave no answer}" | grep . | head -n 1)"
  fi
}
report=$(list_gpus 2>/dev/null | head -n 600 | cut -c 1-180)
print_report() {
  printf '%s\n' begin "$report" "end $(printf '%s\n' "$report" | grep -c .)" | sed -n 's/..*/gpufleet[&]/p'
}
print_report
"""

# The second copy serves images that do not send the output of user data to the console, and replaces a garbled first.
USER_DATA = f"#!/bin/sh{SCRIPT}sleep 1\nprint_report >/dev/console\n"

_FRAMED = re.compile(r"gpufleet\[(.{1,200})\]\r*$", re.MULTILINE)
_PCI = re.compile(r"pci (\S+) 0x([0-9a-f]{4}) 0x([0-9a-f]{4}) 0x([0-9a-f]{6}) ?(\S*)")
# The displays that QEMU emulates: Cirrus, its standard VGA, VMware's, virtio and QXL.
_EMULATED_VENDORS = ("1013", "1234", "15ad", "1af4", "1b36")
_AMD = "1002"


def read_report(output: str, access: Access) -> GuestView:
    """The first whole report in the output, which may be a console log."""
    lines: list[str] | None = None
    for line in _FRAMED.findall(output[-LONGEST_OUTPUT:]):
        if line == "begin":
            lines = []
        elif lines is not None and line == f"end {len(lines)}":
            return _view(lines, access)
        elif lines is not None:
            lines.append(line)
    raise GpuError("The guest printed no whole report of its GPUs.")


def _view(lines: Sequence[str], access: Access) -> GuestView:
    def of_kind(kind: str) -> list[str]:
        return [plain(line) for line in lines if line.startswith(f"{kind} ")]

    if "unreadable" in lines:
        raise GpuError("The guest cannot read its PCI bus in /sys/bus/pci/devices, so its GPUs are unknown.")
    details = _read_nvidia_smi([line.removeprefix("smi ") for line in of_kind("smi")])
    gpus = tuple(filter(None, (_gpu(line, details) for line in of_kind("pci"))))
    if len(gpus) > MOST_GPUS:
        raise GpuError(f"The guest claims more than {MOST_GPUS} GPUs.")
    return GuestView(
        access,
        gpus=gpus,
        driver_version=_driver_version(details[""]),
        driver_error=next((line.removeprefix("failed ") for line in of_kind("failed")), None),
    )


def _driver_version(fields: dict[str, str]) -> str | None:
    """From R610 on, `KMD Version` replaces `Driver Version`, which has a notice about that after its number."""
    return next(iter(fields.get("KMD Version", fields.get("Driver Version", "")).split()), None)


def _gpu(line: str, details: dict[str, dict[str, str]]) -> GuestGpu | None:
    device = _PCI.fullmatch(line)
    if not device or not is_address(device[1]):
        raise GpuError("The guest's report of its PCI bus is malformed.")
    address, vendor, product, pci_class, driver = parse_address(device[1]), *device.groups()[1:]
    # Of the accelerators, only AMD's Instinct cards are GPUs.
    if vendor in _EMULATED_VENDORS or (pci_class.startswith("12") and vendor != _AMD):
        return None
    known = details.get(address, {})
    size = re.fullmatch(r"(\d{1,9}) MiB", known.get("FB Memory Usage", ""))
    applicable = {name: value for name, value in known.items() if value != "N/A"}
    return GuestGpu(
        address,
        f"{vendor}:{product}",
        driver or None,
        name=known.get("Product Name"),
        framebuffer_mb=int(size[1]) if size else None,
        licence=applicable.get("License Status"),
        fabric_state=applicable.get("Fabric State"),
        fabric_status=applicable.get("Fabric Status"),
    )


def _read_nvidia_smi(lines: Sequence[str]) -> dict[str, dict[str, str]]:
    """Fields by the GPU's address, and under "" those that precede the first GPU."""
    details: dict[str, dict[str, str]] = {"": {}}
    fields, heading = details[""], ""
    for line in lines:
        name, separator, value = line.partition(" : ")
        if line.startswith("GPU ") and is_address(line[4:]):
            fields = details.setdefault(parse_address(line[4:]), {})
        elif not separator:
            heading = line
        elif name == "Total":
            fields[heading] = value  # the last one counts, since MIG devices list theirs before the GPU's own
        else:
            fields.setdefault(name, value)  # the first one counts, since the licence has a Product Name too
    return details
