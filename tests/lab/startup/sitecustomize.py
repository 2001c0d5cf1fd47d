"""Makes Ansible's tasks cheaper in the lab, and changes nothing that they do.

Each task compiles its zipped sources anew, so their bytecode is kept, by content.
"""

# ruff: noqa: PTH103, PTH104, PTH123 - under emulation, importing pathlib would cost every start of Python a second.
import _imp
import gc
import marshal
import os
import sys
import zipimport

_FOLDER = os.environ.get("GPULAB_BYTECODE", "/var/cache/bytecode")
_compile = zipimport._compile_source


def _compile_once(path: str, source: bytes) -> object:
    kept = f"{_FOLDER}/{_imp.source_hash(0, source).hex()}.{sys.implementation.cache_tag}"
    try:
        with open(kept, "rb") as file:
            code = marshal.loads(file.read())
    except FileNotFoundError:
        code = _compile(path, source)
        os.makedirs(_FOLDER, exist_ok=True)
        with open(f"{kept}.{os.getpid()}", "wb") as file:
            file.write(marshal.dumps(code))
        os.rename(file.name, kept)
    _imp._fix_co_filename(code, path)
    return code


zipimport._compile_source = _compile_once
# Most objects that these short programs make last until their end.
gc.set_threshold(100_000)
