"""Each fault that the audit knows, beside its near miss.

A case builds a site with the fault when `bad` is true, and otherwise the nearest site without it.
"""

from dataclasses import dataclass, replace

from unit.audit.builders import (
    ALIAS,
    V100_ALIAS,
    V100_CLASS,
    A,
    B,
    a100,
    flavor,
    lines,
    mdev,
    passthrough,
    uuid_of,
    v100,
    vendor_vfio,
    vfs,
)

from ansible_collections.gpufleet.compute.plugins.module_utils._model.boot import BootUnit, RestoreFailure
from ansible_collections.gpufleet.compute.plugins.module_utils._model.cloud import (
    Hypervisor,
    Inventory,
    Migration,
    fence_consumer,
)
from ansible_collections.gpufleet.compute.plugins.module_utils._model.guest import Access, GuestGpu, GuestView
from ansible_collections.gpufleet.compute.plugins.module_utils._model.hardware import (
    Domain,
    Function,
    Iommu,
    Libvirt,
    LibvirtState,
    Process,
    VgpuType,
)
from ansible_collections.gpufleet.compute.plugins.module_utils._model.layout import CardLayout, Layout, Use
from ansible_collections.gpufleet.compute.plugins.module_utils._model.maintenance import (
    DRAIN_REASON,
    Phase,
    Progress,
    Roll,
)
from ansible_collections.gpufleet.compute.plugins.module_utils._model.mechanism import Mechanism
from ansible_collections.gpufleet.compute.plugins.module_utils._model.mig import Mig, MigInstance, MigProfile
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import (
    MdevSection,
    OptionLine,
    RejectedValue,
)
from ansible_collections.gpufleet.compute.plugins.module_utils._model.numa import NumaNode
from ansible_collections.gpufleet.compute.plugins.module_utils._model.persistence import BootTask, Part, Persistence
from ansible_collections.gpufleet.compute.plugins.module_utils._model.quarantine import Quarantined
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.ini import Document
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.lines import gpu_lines
from ansible_collections.gpufleet.compute.plugins.plugin_utils._nova.names import AttachmentType
from ansible_collections.gpufleet.compute.plugins.plugin_utils._nova.offers import COMPANION

VF = vfs(A)
AUDIO = "0000:41:00.1"
CONF = "/etc/nova/nova.conf"
V100_SPEC = {"vendor_id": "10de", "product_id": "1db4"}
POOL = {"name": "p", "profile": "A100-10C", "resource_class": "CUSTOM_10C"}
ALL_FILTERS = "nova.scheduler.filters.all_filters"
CASES = []


@dataclass
class Case:
    id: str
    severity: str
    subject: str
    says: str  # in its cause or fix
    build: object


def case(*expected):
    return lambda build: CASES.append(Case(*expected, build))


def typed(site, section, name, value):
    """A line as the probe reports it, without its effect on the settings."""
    site.more_conf += f"[{section}]\n{name} = {value}\n"
    site.service["lines"] = gpu_lines([Document(CONF, site.more_conf)])
    return site


def with_specs(site, *specs, **changes):
    site.configure(device_specs=lines(*specs), **changes)
    return site


def with_section(site, addresses=VF[:4], mdev_type="nvidia-471", mdev_class="CUSTOM_10C", more=(), **options):
    site.configure(mdev_types=(MdevSection(mdev_type, tuple(addresses), mdev_class, **options), *more))
    return site


def with_flavor(site, specs, **sizes):
    site.flavors = [flavor("f", specs, **sizes)]
    return site


def with_audio(site, driver):
    site.cards[0] = v100(A, siblings=(AUDIO,), group_members=(AUDIO,))
    site.others = [Function(AUDIO, "10de", "0fb0", "040300", driver, 0x41)]
    return site


def with_cards(site, count, **changes):
    site.cards = [v100(f"0000:{0x41 + number:02x}:00.0", **changes) for number in range(count)]
    site.providers = {}
    for card in site.cards:
        site.provide(AttachmentType.PCI, card.address, V100_CLASS)
    return site


def out_of_placement(site):
    site.providers = {}
    site.configure(report_in_placement=False)
    site.configure_control(pci_in_placement=False)
    return site


def with_boot_unit(site, **state):
    """As provision leaves it."""
    saved = (
        CardLayout(card.address, Use.VGPU, card.pci_id, ("p",), True, card.mdevs, card.vendor_vgpus)
        for card in site.cards
    )
    site.facts |= {"saved_layout": Layout(tuple(saved)), "boot_unit": BootUnit(**{"enabled": True, **state})}
    site.facts |= {"persistence": Persistence(), "vgpu_driver": "570.124.03", "tools": ("sriov-manage",)}
    return site


def empty_card(listed, **changes):
    site = with_section(mdev(**changes), VF[:listed])
    site.cards, site.providers = [a100(A)], {}
    for address in VF[:listed]:
        site.provide(AttachmentType.MDEV, address, "CUSTOM_10C")
    return site


# Hosts and cards


@case("host-unreachable", "error", "gpu1", "timed out")
def unreachable(bad):
    return passthrough(record={"facts": None, "nova": None, "error": "timed out"} if bad else {})


@case("host-unreachable", "error", "gpu1", "Permission denied")
def neither_settings_nor_domains(bad):
    libvirt = Libvirt(LibvirtState.UNREACHABLE if bad else LibvirtState.ABSENT)
    return passthrough(facts={"libvirt": libvirt}, service={"error": "Permission denied"})


@case("host-drained", "warning", "gpu1", "These servers are stopped until then: 1234.")
def drained(bad):
    return passthrough(facts={"maintenance": Progress(is_drained=True, stopped=("1234",)) if bad else Progress()})


@case("host-drained", "warning", "gpu1", "gpufleet.compute.resume -l gpu1")
def drained_without_a_record(bad):
    service = Hypervisor(
        uuid_of("gpu1"), "gpu1", "gpu1", enabled=False, disabled_reason=DRAIN_REASON if bad else "A fan"
    )
    return passthrough(cloud={"hypervisors": (service,)})


@case("host-drained", "warning", "gpu1", "run gpufleet.compute.maintain again")
def left_by_a_roll(bad):
    roll = Roll("2026-01-01T00:00:00Z", "maintain", ("gpu1",))
    return passthrough(facts={"maintenance": Progress(roll, Phase.REBOOTING if bad else Phase.DONE)})


@case("card-dead", "error", A, f'device_spec = [{{"vendor_id": "10de", "product_id": "1db4", "address": "{B}"}}]')
def dead_and_offered(bad):
    site = passthrough()
    site.cards[0] = v100(A, dead=bad)
    return site


@case("card-dead", "error", A, f"device_addresses = {vfs(B)[0]}`")
def dead_vgpu_card(bad):
    site = with_section(mdev(), [*VF[:4], vfs(B)[0]])
    site.cards = [a100(A, dead=bad), a100(B)]
    return site


@case("card-dead", "warning", A, "all ff")
def dead_and_reserved(bad):
    site = passthrough()
    site.cards[0] = v100(A, dead=bad)
    site.provide(AttachmentType.PCI, A, V100_CLASS, reserved=1)
    return site


@case("card-quarantined", "warning", A, f"reinstate --limit gpu1 -e gpu_reinstate={A}")
def in_quarantine(bad):
    return passthrough(facts={"quarantine": (Quarantined(A, "it died"),) * bad})


@case("card-quarantined", "warning", A, "no run has taken it out")
def named_for_quarantine(bad):
    return passthrough(record={"quarantine": ["41:00.0"] * bad})


@case("iommu-off", "error", "gpu1", "intel_iommu=on")
def no_group(bad):
    site = passthrough()
    site.cards.append(v100("0000:c1:00.0", iommu_group=None, product_id="1db4" if bad else "1eb8"))
    return site


@case("iommu-off", "error", "gpu1", "not remapped")
def interrupts(bad):
    return passthrough(facts={"iommu": Iommu(True, False if bad else None)})


@case("iommu-group-not-viable", "error", A, f"{AUDIO} on snd_hda_intel")
def audio_on_host(bad):
    return with_audio(passthrough(), "snd_hda_intel" if bad else "pci-stub")


@case("iommu-group-not-viable", "error", A, "driver_override")
def audio_left_behind(bad):
    site = with_specs(with_audio(passthrough(), "snd_hda_intel"), {"vendor_id": "10de"})
    site.define(V100_ALIAS, {"name": "audio", "vendor_id": "10de", "product_id": "0fb0"})
    return with_flavor(site, {ALIAS: "v100:1" if bad else "v100:1,audio:1"})


@case("iommu-group-not-viable", "error", B, "only one guest can own")
def two_cards_in_one_group(bad):
    site = with_flavor(passthrough(), {ALIAS: "v100:1" if bad else "v100:2"})
    site.cards = [v100(A, group_members=(B,)), v100(B, group_members=(A,))]
    return site


@case("iommu-group-not-viable", "error", A, f"{B} on nouveau")
def other_card_of_the_group_on_a_host_driver(bad):
    site = with_flavor(passthrough(), {ALIAS: "v100:1" if bad else "v100:2"})
    site.cards = [v100(A, group_members=(B,)), v100(B, driver="nouveau")]
    return site


@case("card-holds-console", "error", A, "boot display")
def console(bad):
    site = passthrough()
    site.cards[0] = v100(A, holds_console=True, product_id="1db4" if bad else "1eb8")
    return site


@case("card-driver-wrong", "warning", A, "nouveau")
def whole_card_on_host_driver(bad):
    site = passthrough()
    site.cards[0] = v100(A, driver="nouveau" if bad else "nvgrace_gpu_vfio_pci")
    return site


@case("card-driver-wrong", "error", A, "process 7")
def whole_card_in_use_by_host(bad):
    site = passthrough(facts={"processes": (Process(7, "dcgm", (A,)),)})
    site.cards[0] = v100(A, driver="nvidia" if bad else "vfio-pci")
    return site


@case("card-driver-wrong", "error", A, "not to rebind")
def unmanaged_and_unbound(bad):
    site = with_specs(passthrough(), {**V100_SPEC, "managed": "no" if bad else "yes"})
    site.cards[0] = v100(A, driver=None)
    return site


@case("card-driver-wrong", "error", A, "sriov-manage -e")
def vgpu_card_on_vfio(bad):
    site = mdev()
    if bad:
        site.cards = [a100(A, None, Mechanism.NONE, driver="vfio-pci", vfs=(), vgpu_types=())]
    return site


# Layouts


@case("layout-drift", "warning", A, "create nvidia-471")
def fewer_mdevs_than_the_pool(bad):
    site = mdev(record={"pools": [POOL]})
    site.cards = [a100(A, dict.fromkeys(VF[: 3 if bad else 4], "nvidia-471"))]
    return site


@case("layout-drift", "warning", A, f"offer {VF[3]} in Nova")
def fewer_offers_than_the_pool(bad):
    return with_section(mdev(record={"pools": [POOL]}), VF[: 3 if bad else 4])


@case("layout-drift", "warning", A, "only 4 of A100-10C fit")
def pool_that_cannot_fit(bad):
    return mdev(record={"pools": [{**POOL, "per_card": 5 if bad else 4}]})


@case("layout-not-persistent", "warning", A, f"=nova-compute.service`: `/usr/lib/nvidia/sriov-manage -e {A}")
def vfs_restored_for_another_card(bad):
    evidence = Persistence((BootTask("unit", (Part.VFS,), (B if bad else A,)),))
    return mdev(facts={"persistence": evidence}, service={"unit": "nova-compute"})


@case("layout-not-persistent", "warning", A, f"echo {uuid_of(VF[0])} >")
def mdev_defined_but_not_started(bad):
    evidence = Persistence((BootTask("unit", (Part.VFS,)),), defined_mdevs=(uuid_of(VF[0]),))
    site = mdev(version="29.2.0" if bad else "30.0.0", facts={"persistence": evidence})
    site.boot("a", site.flavors[0], mdevs=[VF[0]])
    return site


@case("layout-not-persistent", "warning", A, f"echo {uuid_of(VF[0])} >")
def mdev_of_a_guest_that_came_after_the_unit(bad):
    unit = BootTask("unit", (Part.VFS, Part.MDEVS), mdevs=(uuid_of(VF[1] if bad else VF[0]),))
    site = mdev(facts={"persistence": Persistence((unit,))})
    site.boot("a", site.flavors[0], mdevs=[VF[0]])
    return site


@case("layout-not-persistent", "warning", B, "echo 472 >")
def vendor_types_not_restored(bad):
    tasks = (BootTask("vfs", (Part.VFS,)), BootTask("types", (Part.VGPU_TYPES,), (VF[0],) if bad else ()))
    return vendor_vfio(facts={"persistence": Persistence(tasks)})


@case("layout-not-persistent", "warning", A, "dkms autoinstall -k 6.8.0")
def next_kernel(bad):
    tasks = (BootTask("unit", (Part.VFS,)),)
    return mdev(facts={"persistence": Persistence(tasks, kernel_without_vgpu="6.8.0" if bad else None)})


@case("layout-not-persistent", "warning", A, "enables gpufleet-restore.service")
def unit_disabled(bad):
    site = with_boot_unit(mdev(version="29.2.0", record={"pools": [POOL]}), enabled=not bad, outdated=bad)
    site.boot("a", site.flavors[0], mdevs=[VF[0]])
    return site


@case("layout-not-persistent", "warning", A, "not those that the saved layout needs")
def unit_outdated(bad):
    return with_boot_unit(mdev(record={"pools": [POOL]}), outdated=bad)


@case("layout-not-persistent", "warning", B, "restores its vGPU types")
def type_set_after_saving(bad):
    pools = [
        {"name": name, "profile": f"A100-{name}", "cards": card, "resource_class": f"CUSTOM_{name.upper()}"}
        for name, card in (("10c", A), ("20c", B))
    ]
    site = vendor_vfio(record={"pools": pools})
    whole, site.cards[1] = site.cards[1], a100(B, {vfs(B)[0]: "nvidia-472"}, Mechanism.VENDOR_VFIO)
    with_boot_unit(site)
    site.cards[1] = whole if bad else site.cards[1]
    return site


@case("restore-failed", "error", A, "sriov-manage made no VFs")
def still_not_restored(bad):
    site = with_boot_unit(mdev(), failures=(RestoreFailure(A, "sriov-manage made no VFs."),))
    site.cards = [a100(A, None, Mechanism.HIDDEN, vfs=())] if bad else site.cards
    return site


@case("restore-failed", "warning", A, "systemctl restart gpufleet-restore.service")
def not_restored_and_not_offered(bad):
    site = with_boot_unit(mdev(), failures=(RestoreFailure(A, "No room."),))
    site.configure(mdev_types=())
    site.cards = [a100(A, dead=not bad)]
    return site


# mdevs and domains


@case("mdev-missing", "error", "a", f"{VF[0]}/mdev_supported_types/nvidia-471/create")
def lost_mdev(bad):
    site = empty_card(4)
    site.boot("a", site.flavors[0], mdevs=[VF[0]], task_state=None if bad else "deleting")
    return site


@case("mdev-stranded", "warning", VF[9], f"{uuid_of(VF[9])}/remove")
def idle_on_an_unlisted_vf(bad):
    site = empty_card(4)
    site.cards = [a100(A, {VF[9 if bad else 3]: "nvidia-471"})]
    return site


@case("mdev-stranded", "warning", VF[9], "do not offer that type")
def idle_outside_a_quarantine(bad):
    site = empty_card(4)
    site.cards = [a100(A, {VF[9]: "nvidia-471"})]
    site.facts["quarantine"] = () if bad else (Quarantined(A, "it is faulty"),)
    return site


@case("mdev-stranded", "warning", VF[0], "empty VFs")
def idle_beside_phantoms(bad):
    site = empty_card(16)
    site.cards = [a100(A, {VF[0]: "nvidia-471"})]
    if not bad:
        site.boot("a", site.flavors[0], allocated={VF[0]: 1}, status="SUSPENDED")
    return site


@case("device-double-booked", "error", A, "'b'")
def two_domains(bad):
    site = passthrough()
    site.boot("a", site.flavors[0], [A])
    site.boot("b", site.flavors[0], [A], allocated={}, status="SHUTOFF" if bad else "BUILD")
    return site


# Nova's settings


@case("config-unknown-option", "warning", "devce_spec", "[pci] device_spec =")
def misspelt_option(bad):
    return typed(passthrough(), "pci", "devce_spec" if bad else "device_spec", *lines(V100_SPEC))


@case("config-unknown-option", "warning", "[mdev-nvidia-471] device_addresses", "[mdev_nvidia-471]")
def misspelt_section(bad):
    return typed(mdev(), "mdev-nvidia-471" if bad else "mdev_nvidia-471", "device_addresses", ",".join(VF[:4]))


@case("config-unknown-option", "warning", "[mdev_nvidia_471]", "Rename it to [mdev_nvidia-471]")
def misspelt_type_in_a_section(bad):
    return typed(mdev(), "mdev_nvidia_471" if bad else "mdev_NVIDIA-471", "device_addresses", ",".join(VF[:4]))


@case("config-unknown-option", "warning", "adress", '"address"')
def misspelt_key(bad):
    return with_specs(passthrough(), {**V100_SPEC, "adress" if bad else "rack": A})


@case("config-invalid", "error", "mdev_class", "is odd")
def rejected_value(bad):
    line = OptionLine(CONF, 3, "mdev_nvidia-471", "mdev_class", "a100")
    site = mdev(service={"rejected": (RejectedValue(line, "The value is odd."),) * bad})
    return typed(site, line.section, line.name, line.value if bad else "CUSTOM_10C")


@case("config-invalid", "error", "alias", '`[pci] alias = {"name": "v100"')
def alias_as_list(bad):
    site = passthrough()
    site.configure_control(aliases=lines([V100_ALIAS] if bad else V100_ALIAS))
    return site


@case("config-invalid", "error", "alias", "pci_in_placement = true")
def alias_without_ids(bad):
    site = vendor_vfio(version="32.0.0" if bad else "31.1.0")
    site.configure(pci_in_placement=False, aliases=site.compute.aliases[:1])
    return site


@case("config-invalid", "error", "device_spec", "strict JSON")
def spec_in_single_quotes(bad):
    return with_specs(passthrough(), str(V100_SPEC) if bad else V100_SPEC)


@case("config-invalid", "error", "device_spec", "differ in class")
def two_classes_on_one_card(bad):
    second = {"address": VF[1], "resource_class": "other" if bad else "10c"}
    return with_specs(vendor_vfio(), {"address": VF[0], "resource_class": "CUSTOM_10C"}, second)


@case("config-invalid", "error", "device_addresses", "more than once")
def repeated_parent(bad):
    return with_section(mdev(), more=[MdevSection("nvidia-472", (VF[0 if bad else 5],))])


@case("config-invalid", "error", "report_in_placement", "already has")
def reporting_turned_off(bad):
    site = passthrough()
    site.configure(report_in_placement=not bad)
    return site


@case("config-ignored", "warning", "device_spec", "[pci] passthrough_whitelist = {")
def name_of_a_later_release(bad):
    site = out_of_placement(passthrough(version="25.2.1" if bad else "26.0.0"))
    return typed(site, "pci", "device_spec", *lines(V100_SPEC))


@case("config-ignored", "warning", "device_addresses", "not among the enabled")
def section_of_another_type(bad):
    return typed(mdev(), "mdev_nvidia-417" if bad else "mdev_nvidia-471", "device_addresses", VF[0])


@case("config-ignored", "warning", "device_addresses", COMPANION.type)
def lone_type(bad):
    return with_section(mdev(version="27.0.0"), mdev_class=None, more=[] if bad else [COMPANION])


@case("config-ignored", "warning", "enabled_mdev_types", "never offers nvidia-472")
def second_type_without_addresses(bad):
    return with_section(mdev(), (), mdev_class=None, more=[MdevSection("nvidia-472", () if bad else VF[-1:])])


@case("config-ignored", "error", "mdev_class", "as VGPU")
def class_without_addresses(bad):
    return with_section(mdev(), () if bad else VF[:4])


@case("config-ignored", "warning", "device_addresses", f"device_addresses = {vfs(B)[0]}")
def capitals(bad):
    site = with_section(mdev(), [vfs(B)[0].upper() if bad else vfs(B)[0]])
    site.cards.append(a100(B))
    return site


@case("config-ignored", "warning", "device_addresses", ",".join(VF[:4]))
def pf_in_place_of_vfs(bad):
    return with_section(mdev(), [A if bad else VF[0]])


@case("config-ignored", "warning", "enabled_mdev_types", "nvidia-471 (A100-10C)")
def type_by_name(bad):
    return with_section(mdev(), (), "A100-10C" if bad else "nvidia-471", None)


@case("config-ignored", "warning", "device_spec", '"bus": "a1"')
def capitals_in_a_regex(bad):
    return with_specs(passthrough(), {"address": {"bus": "A1" if bad else "a1"}})


@case("config-ignored", "warning", "device_spec", "tag managed")
def tag_of_a_later_release(bad):
    return vendor_vfio(version="30.2.0" if bad else "31.1.0")


@case("config-ignored", "warning", "device_spec", "without report_in_placement")
def class_without_reporting(bad):
    spec = {**V100_SPEC, "resource_class": "v100" if bad else "CUSTOM_GPU_V100"}
    return out_of_placement(with_specs(passthrough(), spec))


@case("config-pending", "warning", "gpu1", "systemctl restart nova-compute")
def not_restarted(bad):
    return passthrough(service={"restart_pending": bad, "unit": "nova-compute"})


@case("config-pending", "warning", "gpu1", "nova/gpu1.conf")
def not_deployed(bad):
    return with_section(mdev(record={"pools": [POOL], "deployer": "files"}), VF[: 3 if bad else 4])


@case("config-too-wide", "warning", "device_spec", f"{AUDIO} (10de:0fb0)")
def vendor_alone(bad):
    spec = {"vendor_id": "10de"} if bad else {"address": "0000:41:00.*"}
    return with_specs(with_audio(passthrough(), "vfio-pci"), spec)


@case("config-too-wide", "error", "device_spec", "no key that Nova matches")
def no_matching_key(bad):
    return with_specs(passthrough(), {"adress" if bad else "address": A})


@case("device-missing", "error", ", ".join(VF[:4]), f"sriov-manage -e {A}")
def vfs_off(bad):
    site = mdev()
    site.cards = [a100(A, None, Mechanism.HIDDEN, vfs=())] if bad else site.cards
    return site


@case("device-missing", "warning", "0000:42:00.0", "lspci")
def mistyped_address(bad):
    nic = {} if bad else {"physical_network": "physnet1"}
    return with_specs(passthrough(), V100_SPEC, {"address": "0000:42:00.0", **nic})


@case("mechanism-mismatch", "error", A, "current_vgpu_type")
def mdev_settings_on_vendor_vfio(bad):
    site = mdev()
    site.cards = [a100(A, None, Mechanism.VENDOR_VFIO if bad else Mechanism.SRIOV_MDEV)]
    return site


@case("mechanism-mismatch", "error", A, '"managed": "no"')
def managed_vf(bad):
    return with_specs(vendor_vfio(), {"address": VF[0], **({} if bad else {"managed": "false"})})


def also_whole(address):
    site = with_specs(mdev(), {"address": address})
    site.cards.append(v100(B))
    return site


@case("device-offered-twice", "error", A, "as mdevs")
def whole_and_sliced(bad):
    site = also_whole(f"*:{'41' if bad else 'a1'}:00.0")
    site.define({"name": "a100", "vendor_id": "10de", "product_id": "20f1", "device_type": "type-PF"})
    return site


@case("device-offered-twice", "warning", A, "as mdevs")
def whole_and_sliced_with_no_alias_for_it(bad):
    return also_whole(A if bad else B)


@case("config-ignored", "error", "enabled_mdev_types", "never offers nvidia-472")
def second_type_with_a_class(bad):
    return with_section(
        mdev(), (), mdev_class=None, more=[MdevSection("nvidia-472", () if bad else VF[-1:], "CUSTOM_B")]
    )


@case("config-ignored", "error", "physical_network", "keeps it out of Placement")
def tag_of_a_nic(bad):
    return with_specs(passthrough(), V100_SPEC | {"physical_network": "physnet1" if bad else None})


@case("config-ignored", "error", "remote_managed", "smart NICs")
def tag_of_a_smart_nic(bad):
    return with_specs(passthrough(), V100_SPEC | {"remote_managed": str(bad)})


@case("config-unknown-option", "warning", "adress", '"address"')
def invented_key(bad):
    return with_specs(passthrough(), V100_SPEC | {"name": "card"} | ({"adress": A} if bad else {}))


@case("config-invalid", "error", "enabled_filters", "or write NUMATopologyFilter")
def misspelt_filter(bad):
    site = passthrough(scheduling={} if bad else {"available_filters": f"{ALL_FILTERS}\nours.NumaTopologyFilter"})
    site.configure_control(enabled_filters=("PciPassthroughFilter", "NumaTopologyFilter"))
    return site


@case("config-invalid", "error", "enabled_filters", ALL_FILTERS)
def own_filter_in_place_of_all(bad):
    return passthrough(scheduling={"available_filters": "ours.Filter" if bad else f"ours.Filter\n{ALL_FILTERS}"})


@case("flavor-unschedulable", "error", "f", "--property hw:hide_hypervisor_id=true")
def unscoped_extra_spec(bad):
    site = with_flavor(
        passthrough(), {ALIAS: "v100:1", "hide_hypervisor_id" if bad else "hw:hide_hypervisor_id": "true"}
    )
    site.configure_control(enabled_filters=("PciPassthroughFilter", "AggregateInstanceExtraSpecsFilter"))
    site.cloud["aggregates"] = ()
    return site


@case("flavor-unschedulable", "error", "f", "pages of 1048576 KiB")
def no_huge_pages(bad):
    nodes = (NumaNode(0, "0-7", 0, 2**16, {"1048576": 3 if bad else 4}),)
    return with_flavor(passthrough(facts={"numa_nodes": nodes}), {ALIAS: "v100:1", "hw:mem_page_size": "1GB"})


@case("provider-stale", "warning", f"gpu1_{B.upper()}", "back into device_spec")
def withdrawn_under_a_server(bad):
    site = with_specs(passthrough(), *({"address": each} for each in ([A] if bad else [A, B])))
    site.boot("a", site.flavors[0], [B])
    return site


@case("mdev-missing", "error", "a", f"Bring back its card {A}")
def mdev_of_a_missing_card(bad):
    site = mdev()
    site.boot("a", site.flavors[0], mdevs=VF[:1])
    site.cards = [] if bad else site.cards
    return site


@case("nova-known-bug", "warning", "2074219", "29.2.2")
def detaching_beside_an_mdev(bad):
    site = mdev(version="29.2.1" if bad else "29.2.2")
    site.boot("a", site.flavors[0], mdevs=VF[:1])
    site.facts["libvirt"] = Libvirt(LibvirtState.ANSWERED, None, "gpu1", tuple(site.domains), "8.0.0")
    return site


@case("device-offered-twice", "error", A, "Cyborg")
def cyborg_too(bad):
    site = with_specs(passthrough(), {"address": A if bad else B})
    site.providers[A] = replace(site.providers[A], traits=("OWNER_CYBORG",))
    return site


# Aliases


@case("alias-undefined", "error", "v100", '"product_id": "1db4"')
def only_on_the_compute(bad):
    site = passthrough()
    site.configure_control(aliases=() if bad else lines({**V100_ALIAS, "name": " v100 "}))
    return site


@case("alias-undefined", "warning", "v100", "resize")
def lacking_on_a_compute(bad):
    site = with_specs(passthrough(), *[V100_SPEC] * bad)
    site.configure(aliases=())
    return site


@case("alias-differs", "warning", "v100", "required")
def other_policy(bad):
    site = passthrough()
    site.configure(aliases=lines({**V100_ALIAS, "product_id": "1DB4", "numa_policy": "required" if bad else "legacy"}))
    return site


@case("alias-matches-nothing", "error", "v100", '"device_type": "type-PF"')
def pf_without_vfs(bad):
    return with_cards(passthrough(), 1, total_vfs=16 if bad else None)


@case("alias-matches-nothing", "warning", "spare", "lspci")
def unused_alias(bad):
    site = passthrough()
    site.define(V100_ALIAS, {"name": "spare", "vendor_id": "10de" if bad else "8086", "product_id": "1572"})
    return site


@case("alias-not-enforced", "error", "20c", "CUSTOM_10C")
def class_without_placement(bad):
    site = vendor_vfio()
    site.configure_control(pci_in_placement=not bad, aliases=site.control.aliases[1:])
    site.configure(aliases=site.control.aliases)
    return site


@case("filter-missing", "error", "ctl1", "ServerGroupAffinityFilter,PciPassthroughFilter")
def default_filters(bad):
    site = out_of_placement(passthrough()) if bad else mdev()
    site.configure_control(enabled_filters=None)
    return site


@case("nova-known-bug", "warning", "2098496", "31.1.0")
def extra_vfs(bad):
    return vendor_vfio(version="31.0.1" if bad else "31.1.0")


@case("nova-known-bug", "warning", "1951656", "libvirt 7.7")
def long_mdev_names(bad):
    libvirt = Libvirt(LibvirtState.ANSWERED, version="7.10.0" if bad else "7.6.0")
    return mdev(version="25.1.0", facts={"libvirt": libvirt})


@case("nova-known-bug", "warning", "1758086", "only one of its providers")
def several_parents(bad):
    specs = {"resources1:CUSTOM_10C": 1, "resources2:CUSTOM_10C": 1, "group_policy": "none"}
    return with_flavor(mdev(version="32.0.0" if bad else "33.0.0"), specs)


# Placement


@case("capacity-overstated", "error", A, f"device_addresses = {','.join(VF[:4])}`")
def one_vf_too_many(bad):
    return empty_card(5 if bad else 4)


@case("capacity-overstated", "error", A, "offers 3 of nvidia-474 (A100-1-5C) on this card, and 2 fit")
def more_vfs_than_mig_instances(bad):
    site = with_section(empty_card(3), VF[:3], "nvidia-474")
    instances = tuple(MigInstance(start, "1g.5gb", start, 1) for start in range(2 if bad else 3))
    mig = Mig(True, True, (MigProfile("1g.5gb", 7, 1, tuple(range(7))),), instances)
    site.cards = [a100(A, vgpu_types=(VgpuType("nvidia-474", "GRID A100-1-5C", 7, 5120, True, True),), mig=mig)]
    return site


@case("capacity-overstated", "error", A, f"""' {uuid_of("gpu1_pci_0000_41_01_0")} | xargs""")
def settings_narrowed_and_a_provider_left(bad):
    return with_section(empty_card(5 if bad else 4), VF[:4])


@case("capacity-overstated", "error", A, "set a vGPU type")
def vf_without_a_type(bad):
    site = vendor_vfio()
    site.cards[0] = a100(A, dict.fromkeys(VF[: 3 if bad else 4], "nvidia-471"), Mechanism.VENDOR_VFIO)
    return site


@case("capacity-overstated", "error", A, f"device_addresses = {','.join((*VF[:3], VF[10]))}`")
def guest_on_a_late_vf_whose_mdev_is_lost(bad):
    site = empty_card(16 if bad else 4)
    site.boot("a", site.flavors[0], mdevs=[VF[10 if bad else 0]], status="SHUTOFF")
    return site


@case("capacity-overstated", "error", A, f"Set the vGPU type again on {VF[3]}")
def held_vf_without_a_type(bad):
    site = vendor_vfio()
    site.boot("a", site.flavors[0], [VF[3]], allocated={A: 1}, status="SHUTOFF")
    site.cards[0] = a100(A, dict.fromkeys(VF[: 3 if bad else 4], "nvidia-471"), Mechanism.VENDOR_VFIO)
    return site


@case("capacity-understated", "warning", A, "offers 3")
def provider_never_made(bad):
    return with_section(empty_card(3), max_instances=None if bad else 3)


@case("capacity-understated", "warning", A, "reserved=0")
def reserved(bad):
    site = with_specs(passthrough(version="32.0.0"), {**V100_SPEC, "one_time_use": "no" if bad else "yes"})
    site.provide(AttachmentType.PCI, A, V100_CLASS, reserved=1)
    return site


@case("capacity-understated", "error", A, "report_in_placement = true")
def not_reported(bad):
    site = out_of_placement(with_cards(passthrough(), 1))
    site.configure_control(pci_in_placement=bad)
    return site


@case("capacity-stranded", "warning", "gpu1", "VCPU")
def cpus_used_up(bad):
    stock = {"VCPU": Inventory(16, 0, 14), "MEMORY_MB": Inventory(65536)}
    return passthrough(root={"inventories": stock, "allocation_ratios": {} if bad else {"VCPU": 4.0}})


@case("provider-stale", "error", "gpu1_pci_0000_41_01_0", "resource provider delete")
def left_after_narrowing(bad):
    site = mdev()
    site.provide(AttachmentType.MDEV, VF[4], "CUSTOM_10C")
    if not bad:
        site.allocate(fence_consumer(site.providers[VF[4]].uuid), VF[4])
        site.providers[VF[4]] = replace(site.providers[VF[4]], fenced=True)
    return site


@case("allocation-orphaned", "warning", uuid_of("x"), "allocation delete")
def leak(bad):
    site = mdev(cloud={"migrations": () if bad else (Migration(uuid_of("x"), uuid_of("a"), "finished"),)})
    site.allocate(uuid_of("x"), VF[0])
    return site


@case("allocation-mismatch", "error", "a", f"1 on {B}")
def other_card(bad):
    site = passthrough()
    site.boot("a", site.flavors[0], [A], allocated={B if bad else A: 1})
    return site


@case("allocation-mismatch", "warning", "a", "allocation unset")
def left_on_the_old_host(bad):
    site = passthrough()
    site.boot("a", site.flavors[0], [A], hypervisor_hostname="gpu2" if bad else "gpu1")
    site.domains = [] if bad else site.domains
    return site


@case("allocation-mismatch", "error", "a", "virsh destroy")
def still_running_after_an_evacuation(bad):
    site = passthrough()
    site.boot("a", site.flavors[0], [A], hypervisor_hostname="gpu2" if bad else "gpu1")
    return site


@case("allocation-mismatch", "warning", "a", "`virsh undefine")
def stopped_domain_of_no_server(bad):
    site = with_specs(passthrough(), {"address": A})
    del site.providers[B]
    site.domains = [Domain("a", uuid_of("a"), False, None, (A if bad else B,))]
    return site


@case("server-stranded", "error", "a", '"name": "old"')
def alias_of_a_server_is_gone(bad):
    site = passthrough()
    site.define(V100_ALIAS, *[{**V100_ALIAS, "name": "old"}] * (not bad))
    site.boot("a", flavor("f", {ALIAS: "old:1"}), [A])
    return site


@case("card-mig-mode-on", "warning", A, "-mig 0")
def whole_card_in_mig_mode(bad):
    site = passthrough()
    site.cards[0] = v100(A, driver="nvidia", mig=Mig(bad, bad))
    return site


# Flavors


@case("flavor-double-request", "error", "f", f"unset --property resources:{V100_CLASS} -- f")
def alias_and_class(bad):
    return with_flavor(passthrough(), {ALIAS: "v100:1", f"resources:{V100_CLASS if bad else 'VCPU'}": 1})


@case("flavor-unschedulable", "error", "f", "more than 2")
def more_than_any_host(bad):
    return with_flavor(passthrough(), {ALIAS: f"v100:{3 if bad else 2}"})


@case("flavor-unschedulable", "error", "f", "from one provider")
def two_from_one_vf(bad):
    return with_flavor(mdev(), {"resources:CUSTOM_10C": 2 if bad else 1})


@case("flavor-unschedulable", "error", "f", "group_policy=none")
def groups_without_a_policy(bad):
    policy = {} if bad else {"group_policy": "isolate"}
    return with_flavor(mdev(), {"resources1:CUSTOM_10C": 1, "resources2:CUSTOM_10C": 1, **policy})


@case("flavor-unschedulable", "error", "f", "v100:1")
def alias_without_a_count(bad):
    return with_flavor(passthrough(), {ALIAS: "v100" if bad else "v100:1"})


@case("flavor-unschedulable", "error", "f", "CUSTOM_FAST")
def trait_of_no_host(bad):
    site = passthrough(root={"traits": ("CUSTOM_FAST",) * (not bad)})
    return with_flavor(site, {ALIAS: "v100:1", "trait:CUSTOM_FAST": "required"})


@case("flavor-unschedulable", "error", "f", "large enough")
def too_many_cpus(bad):
    return with_flavor(passthrough(), {ALIAS: "v100:1"}, vcpus=129 if bad else 128)


@case("flavor-unschedulable", "error", "f", "No provider has")
def mistyped_class(bad):
    return with_flavor(mdev(), {"resources:CUSTOM_10Q" if bad else "resources:CUSTOM_BAREMETAL": 1})


@case("flavor-unschedulable", "error", "f", "hw:cpu_policy=dedicated")
def unpinned_among_dedicated_cpus(bad):
    site = passthrough(root={"inventories": {"PCPU": Inventory(64)}})
    return with_flavor(site, {ALIAS: "v100:1", **({} if bad else {"hw:cpu_policy": "dedicated"})})


@case("flavor-unschedulable", "error", "f", "CUSTOM_A100")
def numbered_trait_of_the_root(bad):
    suffix = "1" * bad
    specs = {f"resources{suffix}:CUSTOM_10C": 1, f"trait{suffix}:CUSTOM_A100": "required"}
    return with_flavor(mdev(root={"traits": ("CUSTOM_A100",)}), specs)


@case("flavor-unschedulable", "error", "f", "alias=v100:1 --")
def trailing_comma(bad):
    return with_flavor(passthrough(), {ALIAS: "v100:1," if bad else "v100:1,v100:1"})


@case("flavor-unschedulable", "error", "f", "resources:CUSTOM_10C=1")
def class_in_lower_case(bad):
    return with_flavor(mdev(), {"resources:custom_10c" if bad else "resources:CUSTOM_10C": 1})


@case("flavor-address-space", "error", "f", "hw:maxphysaddr_mode=passthrough")
def large_bars(bad):
    site = with_cards(passthrough(), 4, bar_bytes=2**37 + 2**25)
    return with_flavor(site, {ALIAS: "v100:4"}, ram=(256 if bad else 128) * 1024)


@case("flavor-address-space", "error", "f", "512 GiB of BARs")
def exact_bars_and_decimal_ram(bad):
    site = with_cards(passthrough(), 4, bar_bytes=2**37)
    return with_flavor(site, {ALIAS: "v100:4"}, ram=(256 if bad else 192) * 10**9 // 2**20)


@case("flavor-address-space", "error", "f", "in 40 address bits")
def too_few_emulated_bits(bad):
    specs = {ALIAS: "v100:4", "hw:maxphysaddr_mode": "emulate", "hw:maxphysaddr_bits": 40 if bad else 42}
    return with_flavor(with_cards(passthrough(), 4, bar_bytes=2**37), specs, ram=512 * 1024)


@case("flavor-stalls-placement", "warning", "f", "max_allocation_candidates = 1000")
def eight_of_eight(bad):
    site = with_flavor(with_cards(passthrough(), 8), {ALIAS: "v100:8"})
    site.configure_control(placement_limits={} if bad else {"max_allocation_candidates": "1000"})
    return site


# Guests. test_guests.py and test_servers.py tell their kinds apart.


@case("guest-count-mismatch", "error", "a", "reboot --hard")
def two_for_one(bad):
    site = passthrough()
    site.boot("a", site.flavors[0], [A, B] if bad else [A], allocated={A: 1})
    return site


@case("guest-count-mismatch", "error", "a", "server shelve")
def none_for_one(bad):
    site = mdev()
    site.boot("a", site.flavors[0], mdevs=[] if bad else VF[:1], allocated={VF[0]: 1})
    return site


@case("guest-count-mismatch", "error", "a", "has no domain")
def domain_lost_with_its_mdev(bad):
    site = mdev()
    site.boot("a", site.flavors[0], mdevs=VF[:1], status="SHUTOFF")
    site.domains = [] if bad else site.domains
    return site


@case("guest-count-mismatch", "error", "a", "names no alias")
def class_booked_without_an_alias(bad):
    site = passthrough()
    site.boot("a", flavor("old", {f"resources:{V100_CLASS}": 1} if bad else {}), allocated={A: 1} if bad else {})
    return site


@case("guest-profile-mismatch", "error", "a", "server shelve")
def vf_of_another_profile(bad):
    site = vendor_vfio()
    site.boot("a", site.flavors[1 if bad else 0], VF[:1], allocated={A: 1})
    return site


@case("guest-profile-mismatch", "error", "a", f"echo 471 > /sys/bus/pci/devices/{VF[3]}/")
def vf_that_lost_its_type(bad):
    site = vendor_vfio()
    site.boot("a", site.flavors[0], [VF[3]], allocated={A: 1}, status="SHUTOFF")
    site.cards[0] = a100(A, dict.fromkeys(VF[: 3 if bad else 4], "nvidia-471"), Mechanism.VENDOR_VFIO)
    return site


def entered(count=1, **changes):
    """A guest that verify has entered, and that sees so many GPUs."""
    gpu = GuestGpu("0000:00:05.0", "10de:20f1", "nvidia", "GRID A100-10C", 10240, "Licensed")
    site = mdev()
    server = site.boot("a", site.flavors[0], mdevs=VF[:1])
    view = GuestView(Access.SSH, gpus=(replace(gpu, **changes),) * count, driver_version="550.90.07")
    site.guests[server.id] = view
    return site


@case("guest-cannot-see-gpu", "error", "a", "shows no GPU")
def empty_bus(bad):
    return entered(0 if bad else 1)


@case("guest-driver-missing", "warning", "a", "bound to nouveau")
def nouveau_in_the_guest(bad):
    return entered(driver="nouveau" if bad else "nvidia")


@case("guest-unlicensed", "warning", "a", "ClientConfigToken")
def no_licence(bad):
    return entered(licence="Unlicensed" if bad else "Licensed")
