"""The warm process for ansible-playbook. Ansible itself reads its environment on import, so each copy imports it."""

import atexit
import hashlib
import importlib
import os
import runpy
import shutil
import sys
from pathlib import Path

from gpulab.folder import SOURCE_ROOT
from gpulab.warm.forking import become_each_program

_MODULES = ("openstack.config.loader", "jinja2.nativetypes", "jmespath", "cryptography.hazmat.primitives.ciphers")


def _keep_packed_modules() -> None:
    """Ansible parses and zips each module anew in every run. The result depends on the sources alone."""
    constants = importlib.import_module("ansible.cli").C
    sources = sorted((SOURCE_ROOT.parent.parent / "plugins").glob("module*/**/*.py"))
    state = [constants.COLLECTIONS_PATHS, *((path, path.stat().st_mtime_ns) for path in [*sources, Path(sys.argv[0])])]
    kept = Path(sys.prefix, "gpulab-cache/modules", hashlib.sha256(repr(state).encode()).hexdigest()[:16])
    live = Path(constants.DEFAULT_LOCAL_TMP, "ansiballz_cache")
    _copy_new(kept, live)
    atexit.register(_copy_new, live, kept)


def _copy_new(source: Path, target: Path) -> None:
    target.mkdir(parents=True, exist_ok=True)
    for path in source.glob("ansible*"):
        if not path.name.endswith("-part") and not (target / path.name).exists():
            Path(shutil.copy(path, target / f"{os.getpid()}-part")).rename(target / path.name)


if __name__ == "__main__":
    for name in _MODULES:
        importlib.import_module(name)
    importlib.import_module("keystoneauth1.loading").get_plugin_loader("password")
    become_each_program()
    _keep_packed_modules()
    runpy.run_path(sys.argv[0], run_name="__main__")
