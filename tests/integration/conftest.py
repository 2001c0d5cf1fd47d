"""Sites that the integration tests share. docs/reference/lab.md describes their format and their API."""

import contextlib

import pytest

from gpulab import Site
from gpulab.folder import SOURCE_ROOT


@pytest.fixture
def make_site(tmp_path_factory):
    """Start sites without a cloud, which last for one test: make_site(gpu1={"cards": [...]}, gpu2={...})."""
    with contextlib.ExitStack() as stack:
        yield lambda **hosts: stack.enter_context(
            Site.up({"cloud": False, "hosts": hosts}, tmp_path_factory.mktemp("site"))
        )


@pytest.fixture(scope="session")
def cloud_site(tmp_path_factory):
    """sites/mixed.yml under real Nova. It is slow to start and so is shared: leave it as you found it."""
    with Site.up(SOURCE_ROOT / "sites/mixed.yml", tmp_path_factory.mktemp("cloud")) as site:
        yield site
