"""The tests of a file run in order. They share its reader and the site in its `SITE`, as one operator's work would."""

import pytest
from manual.reader import Reader

from gpulab import Site


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    return Reader(tmp_path_factory.mktemp("home"))


@pytest.fixture(scope="module")
def site(request, reader, tmp_path_factory):
    with Site.up(request.module.SITE, tmp_path_factory.mktemp("site")) as site:
        reader.connect(site)
        yield site
        assert [loss for host in site.hosts.values() for loss in host.losses()] == []


@pytest.fixture(autouse=True)
def sections_are_finished_and_quotes_are_real(reader):
    yield
    problems = [*reader.misquoted, *(f"{section} was not followed to its end" for section in reader.unfinished)]
    reader.misquoted.clear()
    reader.unfinished.clear()
    if problems:
        pytest.fail("\n".join(["The manual quotes what was not printed, or was left halfway:", *problems]))
