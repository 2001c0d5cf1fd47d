"""Deployers that no package registry has. CONTRIBUTING.md lists the checkouts that these tests need."""

import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def checkout():
    """checkout(NAME) is that work tree in the folder CHECKOUTS."""

    def find(name):
        folder = os.environ.get("CHECKOUTS") or pytest.fail("Set CHECKOUTS to a folder of checkouts.", pytrace=False)
        path = Path(folder, name).resolve()
        if not path.is_dir():
            pytest.fail(f"{path} is missing. CONTRIBUTING.md says which checkout belongs there.", pytrace=False)
        return path

    return find
