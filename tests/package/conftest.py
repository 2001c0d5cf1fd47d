import pytest
from package.artifact import Environment, copy_sources


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    builder = Environment("ansible-newest", tmp_path_factory.mktemp("build"))
    return builder.build(copy_sources(tmp_path_factory.mktemp("checkout")))
