"""The kernel's arguments for the next boot: through grubby on the RHEL family, and a drop-in under Debian's GRUB."""

from __future__ import annotations

import re
from pathlib import Path

from .._model.kernel import ArgumentChange, iommu_arguments
from .._system import Runner, find_tool, run_tool
from . import files

# Drop-ins are read in the order of their names, and those of cloud images overwrite what came before.
_DROP_IN = Path("/etc/default/grub.d/zz-gpufleet.cfg")
_MENU = Path("/boot/grub/grub.cfg")
_SECONDS = 600

_WITHOUT = """{name}="$(printf '%s' "${{{name}-}}" | sed -E ':again; s/(^|\\s)({words})(\\s|$)/ /; t again')"\n"""


def next_arguments(run: Runner) -> tuple[str, ...] | None:
    """Those about the IOMMU. None with another boot loader."""
    if grubby := find_tool("grubby"):
        entry = re.search(r'^args="?(.*?)"?$', run([grubby, "--info=DEFAULT"]).stdout, re.MULTILINE)
    else:
        menu = files.read_text(_MENU) if find_tool("update-grub") else ""
        entry = re.search(r"^[ \t]*linux(?:efi|16)?\s(.*)", menu, re.MULTILINE)
    return iommu_arguments(entry[1]) if entry else None


def apply(change: ArgumentChange, run: Runner) -> None:
    if find_tool("grubby"):
        _grubby(change, run)
    else:
        _update_grub(files.text(drop_in(change)), run)


def undo(change: ArgumentChange, run: Runner) -> None:
    if find_tool("grubby"):
        _grubby(ArgumentChange(added=change.removed, removed=change.added), run)
    else:
        _update_grub(None, run)


def drop_in(change: ArgumentChange) -> str:
    """It edits the values that it is given, so later changes to /etc/default/grub still count."""
    names = ("GRUB_CMDLINE_LINUX", "GRUB_CMDLINE_LINUX_DEFAULT") if change.removed else ()
    text = "".join(_WITHOUT.format(name=name, words="|".join(change.removed)) for name in names)
    return f'{text}GRUB_CMDLINE_LINUX="${{GRUB_CMDLINE_LINUX-}} {" ".join(change.added)}"\n'


def _update_grub(content: files.Content | None, run: Runner) -> None:
    files.put({_DROP_IN: content})
    run_tool(run, "update-grub", timeout=_SECONDS)


def _grubby(change: ArgumentChange, run: Runner) -> None:
    options = (("--remove-args", change.removed), ("--args", change.added))
    given = (f"{option}={' '.join(words)}" for option, words in options if words)
    run_tool(run, "grubby", "--update-kernel=ALL", *given, timeout=_SECONDS)
