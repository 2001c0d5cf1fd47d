"""Keystone's API."""

import importlib

from gpulab.services import web


def main() -> None:
    web.serve(lambda: importlib.import_module("keystone.wsgi.api").application)
