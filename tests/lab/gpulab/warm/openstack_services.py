"""The warm process of a host, for Placement and the newest Nova."""

import gc
import importlib
import os
import runpy
import sys

from gpulab.warm.forking import become_each_program

# Nothing that reads an option as it is imported, such as a manager: Nova imports those after its files.
_MODULES = (
    "nova.cmd.conductor",
    "nova.cmd.compute",
    "nova.compute.api",
    "nova.api.validation.parameter_types",
    "nova.db.api.api",
    "keystonemiddleware.auth_token",
    "sqlalchemy.dialects.sqlite",
    "oslo_messaging._drivers.impl_rabbit",
)

if __name__ == "__main__":
    gc.set_threshold(100_000)
    os.environ["OS_NOVA_DISABLE_EVENTLET_PATCHING"] = "true"
    for name in _MODULES:
        importlib.import_module(name)
    importlib.import_module("nova.objects").register_all()
    become_each_program()
    runpy.run_path(sys.argv[0], run_name="__main__")
