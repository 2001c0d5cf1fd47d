"""docs/tutorial.md from its first command to its last."""

import pytest
from manual.pages import CHECKOUT

from gpulab import Site

REPORT = ".lab/report/audit.json"
DEAD = "0000:04:00.0"


@pytest.fixture
def no_site_is_left(reader):
    yield
    if (reader.folder / ".lab").exists():
        Site(reader.folder / ".lab").down()


def cards_of(site, name):
    return [(gpu.name, gpu.address) for server in site.servers() if server.name == name for gpu in site.gpus(server)]


def test_from_a_checkout_to_a_repaired_cloud(reader, no_site_is_left):
    reader.folder = CHECKOUT
    reader.follow("docs/tutorial.md#install-the-tools")
    reader.follow("docs/tutorial.md#start-the-lab")
    site = Site(reader.folder / ".lab")

    reader.follow("docs/tutorial.md#declare-the-pools")
    reader.follow("docs/tutorial.md#preview-the-change")
    assert site.host("gpu1").writes() == []

    reader.follow("docs/tutorial.md#provision")
    reader.follow("docs/tutorial.md#boot-a-guest")
    assert [name for name, _ in cards_of(site, "train")] == ["GRID A100-10C"]

    reader.follow("docs/tutorial.md#break-a-card", fails=["compute.audit"])
    assert reader.findings(REPORT) == {"card-dead"}

    reader.follow("docs/tutorial.md#repair-the-cloud")
    assert reader.findings(REPORT) == {"card-dead", "card-quarantined"}
    assert [address != DEAD for _, address in cards_of(site, "render")] == [True]

    reader.follow("docs/tutorial.md#replace-the-card")
    assert reader.findings(REPORT) == set()

    reader.follow("docs/tutorial.md#stop-the-lab")
    assert not (reader.folder / ".lab").exists()
