import pytest
from package import release_0_2_0
from package.artifact import Environment, copy_sources


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    builder = Environment("ansible-newest", tmp_path_factory.mktemp("build"))
    return builder.build(copy_sources(tmp_path_factory.mktemp("checkout")))


@pytest.fixture(scope="session")
def old_sources(tmp_path_factory):
    return release_0_2_0.export(tmp_path_factory.mktemp("release"))
