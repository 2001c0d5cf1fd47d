"""The restore at boot, on cards that are values and with a clock that only counts."""

import json
from dataclasses import replace
from types import SimpleNamespace

import pytest
from unit.plan.cards import Gpu
from unit.plan.world import Host, World

from ansible_collections.gpufleet.compute.plugins.module_utils import _system
from ansible_collections.gpufleet.compute.plugins.module_utils._cards.changes import CreateVgpu, RemoveVgpu, SetVfs
from ansible_collections.gpufleet.compute.plugins.module_utils._host import (
    definitions,
    domains,
    kernel,
    locks,
    mdevs,
    restore,
    store,
    sysfs,
)
from ansible_collections.gpufleet.compute.plugins.module_utils._model.boot import RestoreFailure
from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.hardware import Libvirt, LibvirtState, Process
from ansible_collections.gpufleet.compute.plugins.module_utils._model.layout import Mdev
from ansible_collections.gpufleet.compute.plugins.module_utils._model.mechanism import Mechanism

A, B = "0000:41:00.0", "0000:42:00.0"
LATER = "00000000-0d0e-5b8e-9c43-7d0c1f5a2e90"
TEN = {"name": "ten", "profile": "A100-10C"}
EIGHT = {"name": "eight", "profile": "V100-8Q", "cards": A}
MIXED = ({"name": "s", "profile": "A40-4Q", "per_card": 2}, {"name": "l", "profile": "A40-12Q", "per_card": 2})
TYPELESS = {"mechanism": Mechanism.NONE, "vgpu_types": (), "mig": None}
UNKNOWN = Libvirt(LibvirtState.UNREACHABLE, "no folder")


class Machine(Host):
    now = 0
    driver_ready_at = 0

    def before_step(self, step):
        """For a test to replace."""

    def provision_and_reboot(self, gpus, *pools):
        self.gpus = gpus
        World(gpu1=self).provision(list(pools))
        before = [list(gpu.vgpus) for gpu in gpus]
        for gpu in gpus:
            gpu.reboot()
        self.steps = []
        return before

    def sleep(self, seconds):
        self.now += seconds

    def take(self, step, run=None):
        address = getattr(step, "address", None) or step.vgpu.parent
        gpu = next(gpu for gpu in self.gpus if gpu.address[:-4] == address[:-4])
        self.steps.append(step)
        self.before_step(step)
        if isinstance(step, CreateVgpu) and gpu.changes:
            self.sleep(10)
            raise GpuError("no such type")
        if isinstance(step, CreateVgpu) and gpu.vfs and address in [vgpu.parent for vgpu in gpu.vgpus]:
            raise GpuError("no room")
        gpu.take(step)
        if isinstance(step, SetVfs):
            gpu.changes = TYPELESS if step.count and self.now < self.driver_ready_at else {}
            if gpu.changes:
                self.sleep(30)
                raise GpuError("no types")

    def take_and_undefine(self, step, run):
        if isinstance(step, RemoveVgpu):
            (definitions._MDEVCTL / step.vgpu.parent / step.vgpu.device).unlink(missing_ok=True)
        self.take(step)

    def restore(self):
        return {failure.address: failure.reason for failure in restore.restore(120, None).failures}

    @property
    def vgpus(self):
        return [gpu.vgpus for gpu in self.gpus]


@pytest.fixture
def host(tmp_path, monkeypatch):
    host = Machine([])
    for module, name in (
        (definitions, "_MDEVCTL"),
        (definitions, "_RECORDS"),
        (store, "_RESTORE_STATUS"),
        (kernel, "SETTINGS_FILE"),
        (sysfs, "MDEV_DEVICES"),
    ):
        monkeypatch.setattr(module, name, tmp_path / name)
    monkeypatch.setattr(locks, "CARDS", locks.Lock("cards", tmp_path))
    monkeypatch.setattr(_system, "time", SimpleNamespace(monotonic=lambda: host.now, sleep=host.sleep))
    monkeypatch.setattr(store, "load_layout", lambda: host.saved)
    monkeypatch.setattr(domains, "read_stored_domains", lambda: host.facts.libvirt)
    monkeypatch.setattr(mdevs, "read_mdevs", list)
    monkeypatch.setattr(mdevs, "remove", lambda mdev: host.take(RemoveVgpu(mdev)))
    monkeypatch.setattr(restore, "probe_with", lambda libvirt, run: replace(host.facts, libvirt=libvirt))
    monkeypatch.setattr(restore, "take_step", host.take_and_undefine)
    return host


def define(mdev, start=None):
    path = (definitions._MDEVCTL if start else definitions._RECORDS) / mdev.parent / mdev.uuid
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"mdev_type": mdev.type, "start": start}))
    return path


def test_a_leftover_that_cannot_be_made_costs_no_other_mdev(host):
    [saved] = host.provision_and_reboot([Gpu("a100", A)], TEN | {"per_card": 3})
    define(replace(saved[0], uuid=LATER))
    host.boot("leftover", LATER, running=False)
    host.boot("tenant", saved[0].uuid, running=False)

    assert host.restore() == {A: "no room"}
    assert host.vgpus == [saved]


@pytest.mark.parametrize("cards", [1, 3, 4, 8])
@pytest.mark.parametrize("ready_at", [20, 100, 120])
def test_a_driver_that_comes_within_the_time_serves_every_card(host, cards, ready_at):
    saved = host.provision_and_reboot([Gpu("a100", f"0000:{41 + n}:00.0") for n in range(cards)], TEN)
    host.driver_ready_at = ready_at

    assert (host.restore(), host.vgpus) == ({}, saved)


@pytest.mark.parametrize("vendor_vfio", [False, True])
def test_a_restart_mends_vfs_that_came_on_too_early(host, vendor_vfio):
    saved = host.provision_and_reboot([Gpu("a100", A, vendor_vfio=vendor_vfio)], TEN)
    host.boot("tenant", saved[0][0].device, running=False)
    host.driver_ready_at = 1000
    assert host.restore() == {A: "no types"}

    host.now = 1000
    assert (host.restore(), host.vgpus) == ({}, saved)


def test_a_type_that_never_comes_is_not_awaited_for_each_mdev(host):
    host.provision_and_reboot([Gpu("v100", A)], {"name": "one", "profile": "V100-1Q"})
    host.gpus[0].changes = TYPELESS

    assert host.restore() == {A: "no such type"}
    assert len(set(host.steps)) == 1


def test_a_card_comes_off_vfio_pci(host):
    saved = host.provision_and_reboot([Gpu("a100", A)], TEN)
    host.gpus[0].driver = "vfio-pci"

    assert (host.restore(), host.vgpus) == ({}, saved)


@pytest.mark.parametrize("holder", ["stopped guest", "process", "libvirt cannot say"])
def test_a_card_that_someone_may_have_stays_on_vfio_pci(host, holder):
    host.provision_and_reboot([Gpu("a100", A)], TEN)
    host.gpus[0].driver = "vfio-pci"
    if holder == "stopped guest":
        host.boot("tenant", A, running=False)
    else:
        host.changes = {"processes": (Process(7, "qemu", (A,)),)} if holder == "process" else {"libvirt": UNKNOWN}

    assert holder in host.restore()[A]
    assert not host.steps


@pytest.mark.parametrize("holder", ["stopped guest", "process"])
def test_a_card_stays_with_one_who_comes_while_an_earlier_card_is_restored(host, holder):
    [saved, _] = host.provision_and_reboot([Gpu("a100", A), Gpu("a100", B)], TEN)
    host.gpus[1].driver = "vfio-pci"

    def come(step):
        if holder == "process":
            host.changes = {"processes": (Process(7, "qemu", (B,)),)}
        elif not host.domains:
            host.boot("tenant", B, running=False)

    host.before_step = come

    assert holder in host.restore()[B]
    assert (host.vgpus, host.gpus[1].driver) == ([saved, []], "vfio-pci")


@pytest.mark.parametrize("steps_before", [0, 1, 2])
def test_a_card_with_a_stuck_write_gets_no_further_one_and_the_others_come_back(host, steps_before):
    [_, saved] = host.provision_and_reboot([Gpu("a100", A), Gpu("a100", B)], TEN)

    def steps_on_first_card():
        return [step for step in host.steps if A[:-4] in str(step)]

    def stick(step):
        if step in steps_on_first_card()[steps_before:]:
            raise _system.StuckError("stuck")

    host.before_step = stick

    assert (host.restore(), host.vgpus[1], host.now) == ({A: "stuck"}, saved, 0)
    assert len(steps_on_first_card()) == steps_before + 1
    assert store.load_restore_failures() == (RestoreFailure(A, "stuck"),)


@pytest.fixture
def started_early(host):
    """The saved mdevs of a mixed-size card, of which udev has started the first."""
    [saved] = host.provision_and_reboot([Gpu("a40", A)], *MIXED)
    host.gpus[0].vf_count, host.gpus[0].vgpus = 32, saved[:1]
    host.boot("tenant", saved[0].uuid, running=False)
    return saved


def test_an_mdev_that_udev_started_too_early_is_made_again_and_stays_defined(host, started_early):
    definition = define(started_early[0], "auto")

    assert (host.restore(), host.vgpus, host.gpus[0].mixed) == ({}, [started_early], True)
    assert definition.exists()


def test_an_mdev_that_a_process_has_is_not_made_again(host, started_early):
    host.changes = {"processes": (Process(7, "qemu", (started_early[0].uuid,)),)}

    assert "process 7" in host.restore()[A]
    assert not host.steps


def test_empty_vfs_go_off_for_mig_mode(host):
    saved = host.provision_and_reboot([Gpu("a100", A)], {"name": "mig", "profile": "A100-3-20C"})
    host.gpus[0].mig, host.gpus[0].vf_count = False, 16

    assert (host.restore(), host.vgpus) == ({}, saved)


def test_a_vf_that_a_guest_names_does_not_go_off_for_good(host):
    host.provision_and_reboot([Gpu("a100", A)], {"name": "whole", "profile": "passthrough", "cards": A})
    host.gpus[0].vf_count = 16
    host.boot("tenant", host.gpus[0].vfs[0], running=False)

    assert "stopped guest 'tenant'" in host.restore()[A]
    assert not host.steps


def test_an_mdev_that_would_not_come_back_is_not_removed(host):
    host.provision_and_reboot([Gpu("v100", A)], {"name": "whole", "profile": "passthrough", "cards": A})
    host.gpus[0].vgpus = [Mdev(LATER, "nvidia-108", A)]

    assert "takes nothing away" in host.restore()[A]
    assert not host.steps


@pytest.mark.parametrize(("start", "comes"), [("auto", True), ("manual", False)])
def test_a_definition_without_a_guest_is_started_only_if_it_says_so(host, start, comes):
    [saved] = host.provision_and_reboot([Gpu("v100", A)], EIGHT)
    define(defined := replace(saved[0], uuid=LATER), start)

    assert (host.restore(), host.vgpus) == ({}, [[defined, saved[0]] if comes else saved])


def test_a_guests_mdev_comes_back_on_a_card_outside_the_layout_or_is_reported(host):
    [saved, _] = host.provision_and_reboot([Gpu("v100", A), Gpu("v100", B)], EIGHT)
    named, idle = (Mdev(f"{n}{LATER[1:]}", saved[0].type, B) for n in (1, 2))
    homeless = Mdev(LATER, saved[0].type, "0000:43:00.4")
    for mdev in (named, idle, homeless):
        define(mdev)
    host.boot("tenant", named.uuid, homeless.uuid, running=False)

    assert list(host.restore()) == [homeless.parent]
    assert host.vgpus == [saved, [named]]
    assert [each.mdev for each in definitions.read_definitions()] == [named, homeless]


def test_while_the_guests_are_unknown_all_records_stay_and_those_that_fit_come_back(host, capfd):
    [saved, _] = host.provision_and_reboot([Gpu("a100", A), Gpu("v100", B)], TEN | {"per_card": 3})
    fits, surplus = (Mdev(f"{n}{LATER[1:]}", saved[0].type, f"0000:41:02.{n}") for n in (1, 2))
    outside = Mdev(LATER, "nvidia-108", B)
    records = [define(mdev) for mdev in (fits, surplus, outside)]
    host.changes = {"libvirt": UNKNOWN}

    assert (host.restore(), host.vgpus) == ({}, [[*saved, fits], [outside]])
    assert all(record.exists() for record in records)
    assert "guests are unknown" in capfd.readouterr().out


def test_domains_are_found_under_dockers_data_root(tmp_path, monkeypatch):
    monkeypatch.setattr(domains, "_STORES", (tmp_path / "absent",))
    monkeypatch.setattr(domains, "_DOCKER_SETTINGS", tmp_path / "daemon.json")
    folder = tmp_path / "volumes/nova_libvirt_qemu/_data"
    folder.mkdir(parents=True)
    (folder / "tenant.xml").write_text("<domain><name>tenant</name></domain>")
    assert domains.read_stored_domains().state is LibvirtState.UNREACHABLE

    (tmp_path / "daemon.json").write_text(json.dumps({"data-root": str(tmp_path)}))
    assert [domain.name for domain in domains.read_stored_domains().domains] == ["tenant"]


def test_the_boot_does_not_wait_for_an_iommu_that_is_off(host):
    host.provision_and_reboot([Gpu("titan", A)], {"name": "whole", "profile": "passthrough", "cards": A})
    host.gpus[0].changes["iommu_group"] = None
    assert "no IOMMU group" in host.restore()[A]
    assert host.now == 0
