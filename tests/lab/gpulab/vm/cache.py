"""Keeps what is slow to build, under a name that changes with its sources."""

import fcntl
import hashlib
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

_FOLDER = Path(sys.prefix, "gpulab-cache/vm")


def cached(kind: str, sources: Iterable[Path], build: Callable[[Path], None]) -> Path:
    digest = hashlib.sha256(b"".join(path.name.encode() + path.read_bytes() for path in sorted(sources)))
    product = _FOLDER / f"{digest.hexdigest()[:16]}.{kind}"
    _FOLDER.mkdir(parents=True, exist_ok=True)
    with (_FOLDER / f"{kind}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not product.exists():
            for outdated in _FOLDER.glob(f"*.{kind}"):
                outdated.unlink()
            partial = _FOLDER / f"partial.{kind}"
            build(partial)
            partial.rename(product)
    return product
