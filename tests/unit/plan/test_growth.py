"""Counts of calls, which unlike times are the same on a busy machine."""

import cProfile
import pstats

import pytest
from benchmarks.fleet import fleet
from benchmarks.planning import plan
from unit.plan.cards import Gpu
from unit.plan.world import Host, World


def calls(work, *arguments):
    """Only of the collection's own functions, since the garbage of other tests may be collected meanwhile."""
    with cProfile.Profile() as profile:
        work(*arguments)
    count = sum(row[1] for (file, _, _), row in pstats.Stats(profile).stats.items() if "/plugins/" in file)
    assert count
    return count


@pytest.mark.parametrize("under_rhoso", [False, True])
def test_the_work_for_each_host_does_not_grow_with_the_fleet(under_rhoso):
    plan(fleet(2), under_rhoso)  # fills the caches
    few, some, many = (calls(plan, fleet(count), under_rhoso) for count in (2, 7, 12))
    assert (many - some) - (some - few) < 100


def test_the_work_for_each_vf_hardly_grows_with_the_host():
    def calls_for(cards):
        world = World(gpu1=Host([Gpu("ada", f"0000:{0x21 + n:02x}:00.0", vendor_vfio=True) for n in range(cards)]))
        pools = [{"name": "ada", "profile": "RTX6000-Ada-1Q"}]
        world.provision(pools)
        return calls(world.plan, pools)

    assert calls_for(4) < 5 * calls_for(1)
