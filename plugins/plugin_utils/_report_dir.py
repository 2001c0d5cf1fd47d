"""gpu_report_dir, on the controller. It is written in check mode too, and never counts as a change."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from ..module_utils._model.errors import GpuError
from ..module_utils._system import check_writable, remove_file, write_atomically


def write_report(folder: str, files: Mapping[str, str | None]) -> Path:
    """A file whose text is None is removed."""
    root = Path(folder).expanduser().absolute()
    for name, text in files.items():
        if ".." in Path(name).parts:
            raise GpuError(f"{name} would lie outside {root}. Rename that host in the inventory.")
        if text is None:
            remove_file(root / name)
        else:
            write_atomically(root / name, text.encode(errors="backslashreplace"))  # JSON allows a lone surrogate
    return root


def require_writable(folder: str) -> None:
    try:
        check_writable(Path(folder) / "report", b"")
    except (GpuError, ValueError) as error:
        raise GpuError(f"gpu_report_dir is {folder}, which is no folder that can be written. {error}") from None
