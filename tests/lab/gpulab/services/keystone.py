"""Keystone's API."""

import importlib

from gpulab.services import sqlite, web


def main() -> None:
    web.serve(_load)


def _load() -> object:
    sqlite.queue_writers()
    return importlib.import_module("keystone.wsgi.api").application
