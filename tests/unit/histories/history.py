"""One site through a list of events, with the promises that must hold after each."""

import copy
from collections import Counter
from itertools import islice

from unit.histories.operations import OPERATIONS, Operations
from unit.histories.tenants import ALIAS, Tenants, kind_at
from unit.maintenance.nova import boot
from unit.maintenance.outline import POLICY, Killed, Watched
from unit.plan.cards import Gpu
from unit.plan.target import WorldTarget
from unit.plan.world import Host, World, flavor, kinds, left_to_do, lines

from ansible_collections.gpufleet.compute.plugins.module_utils._model.cloud import Flavor
from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import Service, Settings
from ansible_collections.gpufleet.compute.plugins.module_utils._model.release import NEWEST
from ansible_collections.gpufleet.compute.plugins.plugin_utils._audit.engine import judge
from ansible_collections.gpufleet.compute.plugins.plugin_utils._fleet.fleet import Fleet
from ansible_collections.gpufleet.compute.plugins.plugin_utils._nova import fatal
from ansible_collections.gpufleet.compute.plugins.plugin_utils._plan.fleet.plan import plan_fleet
from ansible_collections.gpufleet.compute.plugins.plugin_utils._plan.sequence import sequence
from ansible_collections.gpufleet.compute.plugins.plugin_utils._provision.forecast import forecast
from ansible_collections.gpufleet.compute.plugins.plugin_utils._provision.judgement import judge_forecast
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.runner import steps_in_order

SLOTS = ("0000:41:00.0", "0000:c1:00.0")
PROFILES = {
    "v100": ("passthrough", "V100-8Q", "V100-4Q"),
    "a100": ("passthrough", "A100-20C", "A100-3-20C"),
    "ada": ("passthrough", "RTX6000-Ada-24Q", "RTX6000-Ada-16Q"),
}
POOL_CHANGES = ("rename", "profile", "remove", "new pool", "split", "alias", "class", "per_card", "placement")
SERVER_ACTIONS = ("stop", "start", "fail", "move", "confirm", "revert", "shelve", "unshelve", "delete")


class History:
    def __init__(self, *, model, hosts, cards, start, profile, tenants=Tenants):
        """`start` is `auto` or `off`, for PCI in Placement on a site that a run has set up, or `by hand`."""
        self.model, self.slots = model, SLOTS[:cards]
        self.pci_in_placement = False if start == "off" else "auto"
        self.seen, self.calls_left, self._names = Counter(), -1, (f"p{number}" for number in range(1000))
        gpus = [Gpu(model, address, vendor_vfio=model == "ada") for address in self.slots]
        self.world = World(**{f"gpu{number + 1}": Host(copy.deepcopy(gpus)) for number in range(hosts)})
        self.tenants = tenants(self.world)
        if start == "by hand":
            self.pools = [self._pool("passthrough", self.slots) | {"alias": "gpu", "flavors": [flavor("gpu")]}]
            self.set_up_by_hand(gpus[0])
        else:
            self.pools = [self._pool(PROFILES[model][profile], self.slots)]
            self.provision()

    def set_up_by_hand(self, card):
        ids = dict(zip(("vendor_id", "product_id"), card.pci_id.split(":"), strict=True))
        aliases = lines({"name": "gpu", **ids, "device_type": "type-PF" if card.total_vfs else "type-PCI"})
        self.world.control = Settings(aliases=aliases, enabled_filters=("PciPassthroughFilter",))
        self.world.flavors["gpu"] = Flavor("gpu", 2, 4096, 10, {ALIAS: "gpu:1"})
        for host in self.world.hosts.values():
            host.settings = Settings(device_specs=lines(ids), aliases=aliases)
            for gpu in host.gpus:
                gpu.driver = "vfio-pci"

    def _pool(self, profile, cards):
        name = next(self._names)
        return {"name": name, "profile": profile, "cards": list(cards), "flavors": [flavor(name)]}

    # Events

    def live(self, events):
        for kind, one, other in events:
            if kind in POOL_CHANGES:
                self.change_pools(kind, one)
            elif kind == "run":
                self.provision()
            elif kind in ("kill", "race"):
                self.interrupted_run(kind, one, other)
            elif kind == "boot":
                self.boot(one, other)
            elif kind in SERVER_ACTIONS and self.tenants.guests:
                self.tenants.act(kind, pick(self.tenants.guests, one), other)
            elif kind in OPERATIONS:
                getattr(Operations(self, one, other), kind)()
            else:
                self._befall(kind, pick(self.world.hosts.values(), one), other)
            self.check_devices_and_files()
            self.seen.update(guest.state for guest in self.tenants.guests)

    def _befall(self, kind, host, choice):
        if kind == "die":
            self.kill_card(host, pick(host.gpus, choice))
        elif kind == "reboot":
            self.reboot(host)

    def kill_card(self, host, card):
        card.changes = {"dead": True}

    def boot(self, one, other):
        if self.world.flavors:
            self.tenants.boot(pick(self.world.flavors.values(), one), other)
            self.tenants.publish()

    def reboot(self, host):
        for guest in self.tenants.guests:
            if guest.gpu and guest.gpu.host == host.name:
                self.tenants.act("stop", guest, 0)
        boot(host)

    def change_pools(self, kind, choice):
        """The operator edits the pools and runs provision. An edit that is refused is taken back."""
        before = copy.deepcopy((self.pools, self.pci_in_placement))
        self._edit(kind, choice)
        if not self.provision():
            self.pools, self.pci_in_placement = before

    def interrupted_run(self, kind, calls, choice):
        """A tenant boots in the middle of a change: after the run is killed, or between two of its steps."""
        before = copy.deepcopy((self.pools, self.pci_in_placement))
        self._edit(pick(POOL_CHANGES, choice), choice // len(POOL_CHANGES))
        able = self.able_to_move()
        try:
            self.calls_left = calls % 10 if kind == "kill" else -1
            steps = steps_in_order(self._sequence(), self._sequence, self._batches())
            self.take(islice(steps, calls % 8) if kind == "race" else steps)
            self.boot(choice, calls)
            self.take(steps)
        except Killed:
            self.seen["killed"] += 1
            self.boot(choice, calls)
        except GpuError:
            self.seen["stopped by a guard"] += 1
        self.calls_left = -1
        if not self.provision(able):
            self.pools, self.pci_in_placement = before
            can_go_on = self.provision(able) or self.lacks_cards() or self._has_met_a_known_limit()
            assert can_go_on, "Neither the new pools nor the old ones can be applied."

    def _has_met_a_known_limit(self):
        """The run is refused until the operator acts, in two cases that docs/reference/servers.md has."""
        guests = self.tenants.guests
        has_absent_pool = any(pool.get("state") == "absent" for pool in self.pools)
        is_shelved_from_held_card = has_absent_pool and any(guest.state == "offloaded" for guest in guests)
        is_taking_over = self._reporting_hosts() and not self.world.control.pci_in_placement
        came_during_takeover = is_taking_over and any(
            "resource_class" not in each.alias for each in guests if each.alias
        )
        return is_shelved_from_held_card or came_during_takeover

    def _edit(self, kind, choice):
        present = [pool for pool in self.pools if pool.get("state") != "absent"]
        pool, profile = pick(present or [{}], choice), pick(PROFILES[self.model], choice // 2)
        if not present:
            self.pools.append(self._pool(profile, self.slots))
        elif kind == "rename":
            self.pools.append(self._pool(pool["profile"], pool["cards"]))
            pool["state"] = "absent"
        elif kind in ("remove", "new pool"):
            pool["state"] = "absent"
            self.pools += [self._pool(profile, pool["cards"])] if kind == "new pool" else []
        elif kind == "split" and len(pool["cards"]) > 1:
            self.pools.append(self._pool(profile, [pool["cards"].pop(choice % 2)]))
        elif kind == "placement":
            self.pci_in_placement = pick(("auto", True), choice)
        elif kind != "split":
            word = next(self._names)
            pool |= {
                "profile": {"profile": profile},
                "alias": {"alias": word},
                "class": {"resource_class": f"CUSTOM_{word.upper()}"},
                "per_card": {"per_card": 1 + choice % 2},
            }[kind]

    # Runs

    def provision(self, able=None):
        """Returns whether the run was not refused."""
        able = self.able_to_move() if able is None else able
        try:
            request = self.world.request(self.pools, pci_in_placement=self.pci_in_placement)
            plan = plan_fleet(request)
        except GpuError:
            self.seen["refused"] += 1
            return False
        steps, reporting, scheduled = sequence(plan), self._reporting_hosts(), self.world.control.pci_in_placement
        foreseen = forecast(request, plan, steps, "")
        if refused := self.judge(foreseen):
            self._check_that_the_refusal_is_true(refused)
            return False
        try:
            taken = self.take(steps_in_order(steps, self._sequence, [list(self.world.hosts)]))
        except GpuError as error:
            assert foreseen.unknown or foreseen.warning, f"This could have been known before any change: {error}"
            self.seen["refused after a round"] += 1
            return False
        last = self._sequence()
        if left_to_do(last):
            # Only once Nova reports a card can it be fenced, and only then does an allocation show who has it.
            # The fence also needs the scheduler's option, which a killed run may have left to this one.
            can_now_fence = self.world.control.pci_in_placement != scheduled and {*left_to_do(last)} == {
                "FenceProviders"
            }
            assert self._reporting_hosts() != reporting or can_now_fence, "The run left work behind."
            self.seen["needed a second run"] += 1
            self.take(steps_in_order(last, self._sequence, self._batches()))
            last = self._sequence()
        assert left_to_do(last) == [], "The run did not converge."
        self._check_moves(able)
        if not (foreseen.unknown or foreseen.warning):
            shown = {name: kinds(each.step for each in own) for name, own in foreseen.steps.items() if own}
            assert taken == shown, "The run took other steps than its preview showed."
        self.seen["held" if any(own.held for own in last.hosts.values()) else "done" if taken else "unchanged"] += 1
        return True

    def judge(self, foreseen):
        return judge_forecast(self.world.snapshot(self.pools), foreseen, POLICY).refused

    def _check_that_the_refusal_is_true(self, refused):
        self.seen["refused by the audit"] += 1
        world = copy.deepcopy(self.world)
        world.provision(self.pools, pci_in_placement=self.pci_in_placement)
        found = {(each.id, each.subject) for each in judge(Fleet(world.snapshot(self.pools))).findings}
        assert {(each.id, each.subject) for each in refused} <= found

    def _sequence(self):
        return self.world.sequence(self.pools, pci_in_placement=self.pci_in_placement)

    def _reporting_hosts(self):
        return {name for name, host in self.world.hosts.items() if host.settings.report_in_placement}

    def _batches(self):
        return [[name] for name in self.world.hosts]

    def _count_call(self, method):
        if self.calls_left == 0:
            raise Killed
        self.calls_left -= 1

    def take(self, steps):
        taken = {}
        for name, step in steps:
            step.run(Watched(WorldTarget(self.world, name), self._count_call, self.check_devices_and_files))
            taken.setdefault(name, []).extend(kinds([step]))
        return taken

    # Promises

    def check_devices_and_files(self):
        self.tenants.publish()
        for guest in self.tenants.guests:
            for gpu in (gpu for gpu in guest.gpus if not self.tenants.is_dead(gpu)):
                assert kind_at(self.tenants.card_of(gpu), gpu.device) == gpu.kind, f"{guest} has lost its GPU."
                host = self.world.hosts[gpu.host]
                is_booked = host.settings.report_in_placement or not gpu.is_pci
                assert not is_booked or gpu.provider in host.providers, f"{guest} has lost its provider."
        for service in (Service.API, Service.SCHEDULER):
            assert not list(fatal.faults_in_settings(service, self.world.control, NEWEST))
        for host in self.world.hosts.values():
            assert not list(fatal.faults_in_settings(Service.COMPUTE, host.settings, NEWEST))
            assert not list(fatal.faults_with_host(host.settings, host.facts, NEWEST))

    def able_to_move(self):
        """The servers for which the scheduler would find their own kind of GPU, and no other."""
        found = {guest.name: {gpu.kind for gpu in self.tenants.candidates(guest)} for guest in self.tenants.guests}
        return {guest.name for guest in self.tenants.guests if found[guest.name] == {guest.kind}}

    def _check_moves(self, able_before):
        if not self.lacks_cards():
            assert able_before <= self.able_to_move(), "A server can no longer move or unshelve."

    def lacks_cards(self):
        return any(gpu.changes.get("dead") for host in self.world.hosts.values() for gpu in host.gpus)


def pick(choices, number):
    choices = list(choices)
    return choices[number % len(choices)]
