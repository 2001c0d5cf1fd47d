"""docs/guides/hgx.md, on two boards."""

import yaml
from manual.pages import blocks_of

BUSES = ("c2", "de", "d0", "9c", "42", "60", "51", "1a")
NICS = [{"model": "cx7", "address": f"0000:{bus}:00.0", "pcie_switch": f"module{n}"} for n, bus in enumerate(BUSES, 1)]
SITE = {
    "libvirt_version": "10.0.0",
    "qemu_version": "8.2.2",
    "hosts": {
        "gpu1": {"board": "hgx-h100", "cards": NICS},
        "gpu2": {"board": "hgx-h100"},
        "ctl1": {"controller": True},
    },
}


def test_each_partition_has_a_flavor_that_boots(reader, site):
    # Every compute host needs a pool, so the second board has its own from the start, without the flavor.
    whole_board = blocks_of("docs/guides/hgx.md#give-one-guest-the-whole-board")[0]
    pools = yaml.safe_load(whole_board.text)
    del pools["gpu_pools"][0]["flavors"]
    reader.save(whole_board.file_name, yaml.safe_dump(pools))

    reader.follow("docs/guides/hgx.md#split-a-board-into-partitions")

    assert [len(site.gpus(site.boot(flavor))) for flavor in ("g4.h100", "g4.h100.p2")] == [8, 8]


def test_a_guest_gets_the_whole_board_with_its_switches(reader, site):
    reader.follow("docs/guides/hgx.md#give-one-guest-the-whole-board")

    assert len(site.gpus(site.boot("g8.h100"))) == 12
