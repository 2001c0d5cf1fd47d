"""Provisioned worlds with tenants, for drains and rolls."""

from unit.histories.tenants import Tenants
from unit.plan.cards import Gpu
from unit.plan.world import Host, World, flavor

FIRST, SECOND = "0000:41:00.0", "0000:c1:00.0"
POOLS = {
    "whole": {"profile": "passthrough", "cards": "V100"},
    "mdev": {"profile": "V100-8Q"},
    "vf": {"profile": "RTX6000-Ada-24Q", "live_migratable": True},
    "untagged": {"profile": "RTX6000-Ada-24Q"},
}


def pool(name, **more):
    return {"name": name, "flavors": [flavor(name)], **POOLS.get(name, POOLS["whole"]), **more}


def site(kind, hosts=2, cards=1, pools=None):
    """Returns the tenants, whose `world` has the hosts gpu1, gpu2 and so on."""
    model = "ada" if kind in ("vf", "untagged") else "v100"

    def host():
        return Host([Gpu(model, address, vendor_vfio=model == "ada") for address in (FIRST, SECOND)[:cards]])

    world = World(**{f"gpu{number + 1}": host() for number in range(hosts)})
    world.provision(pools or [pool(kind)])
    return Tenants(world)


def boot(tenants, flavor_name, host="gpu1", state="running"):
    for name, each in tenants.world.hosts.items():
        each.paused = name != host
    count = len(tenants.guests)
    tenants.boot(tenants.world.flavors[flavor_name], 0)
    for each in tenants.world.hosts.values():
        each.paused = False
    guest = tenants.guests[count]
    guest.state = state
    tenants.publish()
    return guest
