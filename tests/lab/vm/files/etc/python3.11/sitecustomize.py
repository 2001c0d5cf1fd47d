"""Keeps the bytecode of zipped sources, by their content. Compiling them is most of an Ansible task under emulation."""

# ruff: noqa: PTH104, PTH123 - importing pathlib would cost every start of Python a second.
import _imp
import marshal
import os
import zipimport

_compile = zipimport._compile_source


def _compile_once(path, source):
    kept = f"/var/cache/bytecode/{_imp.source_hash(0, source).hex()}"
    try:
        with open(kept, "rb") as file:
            code = marshal.loads(file.read())
    except FileNotFoundError:
        code = _compile(path, source)
        with open(f"{kept}.{os.getpid()}", "wb") as file:
            file.write(marshal.dumps(code))
        os.rename(file.name, kept)
    _imp._fix_co_filename(code, path)
    return code


zipimport._compile_source = _compile_once
