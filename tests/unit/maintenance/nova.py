"""A host of a world of values, and its tenants' servers, as the target of a drain or a roll.

molecule/maintenance shows the same behaviour of real Nova.
"""

from dataclasses import dataclass, field, replace

from unit.histories.tenants import Gpu, kind_at
from unit.plan.target import WorldTarget
from unit.plan.world import uuid_of

from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError, MoveFailedError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.kernel import Kernel, NextKernel
from ansible_collections.gpufleet.compute.plugins.module_utils._model.maintenance import DRAIN_REASON, ROLL_REASON
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import Settings


@dataclass
class Troubles:
    refusing_hosts: set = field(default_factory=set)  # the scheduler passes them over
    live_migrations_fail: bool = False
    cards_die_at_boot: set = field(default_factory=set)  # by host


def boot(host):
    """The cards lose all, and the unit restores them before libvirt and Nova start."""
    for gpu in (gpu for gpu in host.gpus if not gpu.changes.get("dead")):
        gpu.reboot()
    settings, host.settings, host.domains = host.settings, Settings(), []
    host.lay_out(host.saved.cards if host.saved else ())
    host.settings = settings
    kernel = kernel_of(host)
    host.changes |= {
        "kernel": replace(kernel, boot_id=f"{kernel.boot_id}+"),
        "vgpu_driver": kernel.installed_vgpu_driver,
    }


def kernel_of(host):
    version = host.facts.vgpu_driver
    return host.facts.kernel or Kernel(installed_vgpu_driver=version, boot_id="", next=NextKernel("6.1", version))


def reboots_of(host):
    return len(kernel_of(host).boot_id)


class MaintainedHost(WorldTarget):
    def __init__(self, tenants, name, troubles):
        super().__init__(tenants.world, name)
        self._tenants, self._troubles = tenants, troubles
        self.host.changes["kernel"] = kernel_of(self.host)

    @property
    def maintenance(self):
        return self

    def probe(self):
        return self.host.facts

    def note_progress(self, progress):
        self.host.changes["maintenance"] = progress

    def check_driver(self, driver):
        """Every driver of this world has the same types."""

    def install_driver(self, driver):
        assert not self._running(), "The driver was replaced under a guest."
        next_kernel = NextKernel("6.1", driver.version)
        self.host.changes["kernel"] = replace(
            kernel_of(self.host), installed_vgpu_driver=driver.version, next=next_kernel
        )

    def reboot(self):
        assert not self._running(), "The host was rebooted under a guest."
        assert self.host.disabled_reason, "The host was rebooted while it took servers."
        boot(self.host)
        if self.host.name in self._troubles.cards_die_at_boot:
            self.host.gpus[0].changes = {"dead": True}

    def disable_service(self, service, reason):
        if self.host.disabled_reason is None or (self.host.disabled_reason, reason) == (ROLL_REASON, DRAIN_REASON):
            self.host.disabled_reason, self.host.paused = reason, False

    def enable_service(self, service, reason):
        if self.host.disabled_reason in (reason, ROLL_REASON):
            self.host.disabled_reason = None

    def find_server(self, server_id):
        return next((server for server in self.world.servers if server.id == server_id), None)

    def migrate(self, server_id, service_host, *, live):
        guest, tenants = self._guest(server_id), self._tenants
        free = [gpu for gpu in tenants.free(tenants.candidates(guest)) if gpu.host == service_host]
        if not free or service_host in self._troubles.refusing_hosts:
            raise MoveFailedError("Nova says: No valid host was found.")
        if not live:
            claimed = self._claimed(free[-1])
            guest.booked = free[-1].provider if claimed.provider != free[-1].provider else None
            guest.gpu, guest.former_gpu = claimed, guest.gpu
            guest.state, guest.state_after_move = "unconfirmed", guest.state
            return
        source = self.world.hosts[guest.gpu.host]
        assert source.facts.vgpu_driver == self.host.facts.vgpu_driver, "The guest would not survive that move."
        if self._troubles.live_migrations_fail:
            guest.state = "error"
            raise MoveFailedError("Nova says: The migration was rolled back.")
        guest.gpu = free[-1]

    def _claimed(self, chosen):
        """The first free device with the same ids, whatever Placement chose."""
        if not chosen.is_pci:
            return chosen
        taken = {gpu.device for guest in self._tenants.guests for gpu in guest.gpus if gpu.host == chosen.host}
        is_vf = chosen.device != chosen.card
        for offer in (each for each in self.host.offers if not each.mdev_type and each.address not in taken):
            card = next((gpu for gpu in self.host.gpus if offer.address in (gpu.vfs if is_vf else [gpu.address])), None)
            if card:
                provider = f"{chosen.host}_{card.address.upper()}"
                gpu = Gpu(chosen.host, card.address, offer.address, kind_at(card, offer.address), provider)
                return gpu if self.world.control.pci_in_placement else chosen
        return chosen

    def end_resize(self, server_id, *, confirm):
        self._tenants.act("confirm" if confirm else "revert", self._guest(server_id), 0)

    def set_power(self, server_ids, *, on):
        for server_id in server_ids:
            self._tenants.act("start" if on else "stop", self._guest(server_id), 0)

    def reset_status(self, server_id, status):
        self._guest(server_id).state = {"ACTIVE": "running", "PAUSED": "paused"}[status]

    def allocations_of(self, server_id):
        providers = (each for each in self.world.cloud.providers if server_id in each.allocations)
        return {each.uuid: each.allocations[server_id] for each in providers}

    def rebook(self, server_id, providers, wanted):
        guest = self._guest(server_id)
        provider = self.host.providers[guest.gpu.provider]
        assert list(wanted) == [provider.uuid]
        if provider.fenced:
            raise GpuError("Placement answered with HTTP 409.")
        guest.booked = None

    def _guest(self, server_id):
        return next(guest for guest in self._tenants.guests if uuid_of(guest.name) == server_id)

    def _running(self):
        return [domain for domain in self.host.domains if domain.running]
