"""The reconciler as one archive that a host's Python runs at boot."""

from __future__ import annotations

import ast
import hashlib
import io
import zipfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

_SOURCES = Path(__file__).parent.parent / "module_utils"
_ENTRY = _SOURCES / "_host/restore.py"
_MAIN = b"from gpufleet._host.restore import main\n\nraise SystemExit(main())\n"


@cache
def archive() -> bytes:
    """The same code gives the same bytes: there are no dates in it, and no compression."""
    members = {"__main__.py": _MAIN}
    for path in _needed_by(_ENTRY):
        name = "gpufleet" / path.relative_to(_SOURCES)
        members |= {str(name): path.read_bytes(), str(name.with_name("__init__.py")): b""}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as zipped:
        for member, content in sorted(members.items()):
            zipped.writestr(zipfile.ZipInfo(member), content)
    return buffer.getvalue()


def digest() -> str:
    return hashlib.sha256(archive()).hexdigest()


def _needed_by(entry: Path) -> list[Path]:
    found = [entry]
    for path in found:
        found.extend(imported for imported in _relative_imports(path) if imported not in found)
    return found


def _relative_imports(path: Path) -> Iterator[Path]:
    for node in ast.parse(path.read_bytes()).body:
        if isinstance(node, ast.ImportFrom) and node.level:
            base = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            modules = [base / alias.name for alias in node.names] if base.is_dir() else [base]
            yield from (module.with_suffix(".py") for module in modules)
