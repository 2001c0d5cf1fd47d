"""Keystone's API."""

import importlib
import threading

from gpulab.services import sqlite, web


def main() -> None:
    web.serve(_load)


def _load() -> object:
    sqlite.queue_writers()
    application = importlib.import_module("keystone.wsgi.api").application
    turn = threading.Lock()

    def one_at_a_time(*request: object) -> object:
        # Keystone is deployed with one thread. A second one finds its policy half loaded, and is refused.
        with turn:
            return application(*request)

    return one_at_a_time
