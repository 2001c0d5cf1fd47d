"""Kolla's and Kayobe's inputs, rendered by Ansible and merged by Kolla-Ansible's own parser."""

import functools
import io
import runpy
import sys
from pathlib import Path

import pytest
from ansible.parsing.dataloader import DataLoader
from ansible.template import Templar, trust_as_template
from unit.deployers.orders import BY_IDS, GPU, NIC, OTHER_NIC, QAT, TITAN, Inputs, line, running, unordered, values

from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import MdevSection, NovaChange, Service
from ansible_collections.gpufleet.compute.plugins.plugin_utils._deployers.kolla import deployer as kolla

HOME = "nova/gpu1/nova-compute.conf"
OFFER = NovaChange(device_specs=(GPU,), remove_device_specs=(BY_IDS,), aliases=(TITAN,), report_in_placement=True)
CONTROL = NovaChange(aliases=(TITAN,), pci_in_placement=True, filters=("PciPassthroughFilter",))


@functools.cache
def merger():
    path = Path(sys.prefix, "share/kolla-ansible/ansible/action_plugins/merge_configs.py")
    return runpy.run_path(str(path))["OverrideConfigParser"]


class Kolla(Inputs):
    template = ""

    def deployed(self, service=Service.COMPUTE, host="gpu1", major=34, **variables):
        project = "placement" if service is Service.PLACEMENT else "nova"
        program = "placement-api" if service is Service.PLACEMENT else f"nova-{service.value}"
        names = ["global.conf", f"{project}.conf", f"{project}/{program}.conf", f"{project}/{host}/{project}.conf"]
        names += [f"nova/{host}/{program}.conf"] * (service in (Service.COMPUTE, Service.CONDUCTOR))
        parser, merged = merger()(), io.StringIO()
        parser.parse(io.StringIO(self.template))
        for text in (self[name] for name in names if (self.path / name).exists()):
            for lstrip in (False, True) if self.deployer == "kayobe" else (True,):
                templar = Templar(DataLoader(), {"inventory_hostname": host, **variables})
                text = templar.template(trust_as_template(text), overrides={"lstrip_blocks": lstrip}) or ""
            parser.parse(io.StringIO(text))
        parser.write(merged)
        return running({"nova.conf": merged.getvalue()}, service, major)

    def specs(self, **options):
        return values(self.deployed(**options).settings.device_specs)


@pytest.fixture(params=["kolla", "kayobe"])
def inputs(request, tmp_path):
    return Kolla(tmp_path, request.param)


def test_shared_lines_are_carried_refreshed_and_dropped(inputs):
    inputs["nova.conf"] = shared = "[pci]\n" + line("device_spec", NIC) + line("alias", QAT)
    assert inputs.ask(OFFER, inputs.deployed()) == [HOME]
    assert inputs["nova.conf"] == shared
    assert inputs.specs() == unordered(NIC, GPU)
    assert values(inputs.deployed().settings.aliases) == unordered(QAT, TITAN)
    applied = inputs.deployed()
    assert inputs.ask(OFFER, applied) == []

    inputs["nova.conf"] = "[pci]\n" + line("device_spec", OTHER_NIC)
    inputs.ask(OFFER, applied)
    assert inputs.specs() == unordered(OTHER_NIC, GPU)
    assert values(inputs.deployed().settings.aliases) == [TITAN]


@pytest.mark.parametrize("file", ["global.conf", "nova/nova-compute.conf", "nova/gpu1/nova.conf", HOME])
@pytest.mark.parametrize(
    "text",
    [
        "[pci]\n" + line("device_spec", BY_IDS) + line("device_spec", NIC),
        "[pci]\n" + line("device_spec", [BY_IDS, NIC]),
        "[pci]\n" + line("passthrough_whitelist", BY_IDS) + line("device_spec", NIC),
        "[PCI]\n" + line("device_spec", BY_IDS) + "[pci]\n" + line("passthrough_whitelist", NIC),
        "[DEFAULT]\n" + line("pci_passthrough_whitelist", [NIC, BY_IDS]).replace(", {", ",\n  {"),
    ],
)
def test_a_superseded_line_stays_away_after_the_change_no_longer_names_it(inputs, file, text):
    inputs[file] = text
    inputs.ask(OFFER, inputs.deployed())
    assert inputs.specs() == unordered(NIC, GPU)
    assert inputs.ask(NovaChange(device_specs=(GPU,)), inputs.deployed()) == []
    assert inputs.specs(host="gpu2") == ([] if "gpu1" in file else unordered(BY_IDS, NIC))


def test_an_alias_under_its_old_name_does_not_survive(inputs):
    inputs["nova.conf"] = "[DEFAULT]\n" + line("pci_alias", {**TITAN, "device_type": "type-PF"})
    inputs.ask(OFFER, inputs.deployed())
    assert [alias for alias in values(inputs.deployed().settings.aliases) if alias["vendor_id"] != "ffff"] == [TITAN]


def test_withdrawing_a_hosts_last_line_does_not_uncover_the_shared_one(inputs):
    inputs["nova.conf"] = "[pci]\n" + line("device_spec", NIC)
    inputs[HOME] = "[pci]\n" + line("device_spec", BY_IDS)
    inputs.ask(NovaChange(remove_device_specs=(BY_IDS,)), inputs.deployed())
    assert inputs.specs() == []


def test_the_interim_change_keeps_what_nova_needs_and_drops_what_was_never_applied(inputs):
    inputs[HOME] = original = "[libvirt]\ncpu_mode = host-passthrough\n"
    inputs.ask(NovaChange(device_specs=(GPU,), report_in_placement=True))
    inputs.ask(NovaChange())
    assert inputs[HOME] == original

    inputs.ask(OFFER)
    inputs.ask(NovaChange(remove_device_specs=(GPU,)), inputs.deployed())
    settings = inputs.deployed().settings
    assert (settings.device_specs, values(settings.aliases), settings.report_in_placement) == ((), [TITAN], True)


def test_a_takeover_that_was_never_applied_is_forgotten_whole(inputs):
    inputs["nova.conf"] = "[pci]\n" + line("device_spec", BY_IDS)
    before = inputs.deployed()
    inputs.ask(OFFER, before)
    inputs.ask(NovaChange(), before)
    assert inputs.specs() == [BY_IDS]


def test_a_filter_from_a_source_that_it_cannot_see_is_not_dropped(inputs):
    inputs.template = "[filter_scheduler]\nenabled_filters = ComputeFilter,AggregateMultiTenancyIsolation\n"
    with pytest.raises(GpuError, match="AggregateMultiTenancyIsolation in enabled_filters, which no input file shows"):
        inputs.ask(CONTROL, *control(inputs), name="ctl1")


def test_jinja_is_carried_with_its_conditions_and_variables(inputs):
    inputs["nova.conf"] = (
        "{% set password = 'hunter2' %}\n{% set net = 'physnet' ~ 1 %}\n{# device_spec = {} #}\n[pci]\n"
        "{% if kind == 'a' -%}\n"
        'device_spec = {"address": "0000:5e:00.1", "physical_network": "{{ net }}"}\n'
        "{% elif kind == 'b' %}\n{% for each in more %}\ndevice_spec = {{ each | to_json }}\n{% endfor %}\n"
        "{% endif %}\n"
    )
    inputs.ask(OFFER)
    assert "hunter2" not in inputs[HOME]
    assert inputs.specs(kind="a") == unordered(NIC, GPU)
    assert inputs.specs(kind="b", more=[NIC, OTHER_NIC]) == unordered(NIC, OTHER_NIC, GPU)
    assert inputs.specs(kind="c") == [GPU]


@pytest.mark.parametrize(
    "text",
    [
        "{% raw %}\n[pci]\n{% if inventory_hostname == 'gpu1' %}\nLINE{% endif %}\n{% endraw %}\n",
        "[pci]\n{% raw %}{% if inventory_hostname == 'gpu1' %}{% endraw %}\nLINE{% raw %}{% endif %}{% endraw %}\n",
    ],
)
def test_what_kayobe_leaves_for_kollas_pass_stays_there(tmp_path, text):
    inputs = Kolla(tmp_path, "kayobe")
    inputs["nova.conf"] = text.replace("LINE", line("device_spec", NIC))
    inputs.ask(OFFER)
    assert "{% raw %}{% if inventory_hostname == 'gpu1' %}" in inputs[HOME]
    assert inputs.specs() == unordered(NIC, GPU)


@pytest.mark.parametrize("name", ["{{ 6 * 7 }}", "{% raw %}", "{{{#", "a$b ;c\\", "{% endraw %}{{ x }}"])
def test_text_stays_text(inputs, name):
    inputs.ask(NovaChange(aliases=({**TITAN, "name": name},)))
    assert values(inputs.deployed().settings.aliases) == [{**TITAN, "name": name}]


def test_mdev_types_join_the_shared_ones_and_replace_their_sections(inputs):
    inputs["nova.conf"] = (
        "[devices]\nenabled_vgpu_types = nvidia-1,nvidia-2,nvidia-3\n"
        "[mdev_nvidia-2]\ndevice_addresses = 0000:01:00.0\nmdev_class = CUSTOM_OLD\nmax_instances = 2\n"
    )
    sections = (MdevSection("nvidia-2", ("0000:3b:00.0",)), MdevSection("nvidia-4", ("0000:d8:00.0",), "CUSTOM_NEW"))
    change = NovaChange(mdev_types=sections, remove_mdev_types=("nvidia-3",))
    inputs.ask(change, inputs.deployed())
    expected = (MdevSection("nvidia-1"), MdevSection("nvidia-2", ("0000:3b:00.0",), "VGPU"), sections[1])
    assert inputs.deployed().settings.mdev_types == expected
    assert inputs.ask(NovaChange(mdev_types=sections), inputs.deployed()) == []


def test_before_zed_the_templates_whitelist_is_carried_too(inputs):
    inputs.template = "[pci]\n" + line("passthrough_whitelist", [NIC])
    inputs.ask(NovaChange(device_specs=(GPU,)), inputs.deployed(major=25), major=25)
    assert inputs.specs(major=25, nova_pci_passthrough_whitelist=[NIC]) == unordered(NIC, GPU)


def control(inputs, host="ctl1"):
    return [inputs.deployed(service, host) for service in list(Service)[1:]]


def test_controllers_share_their_inputs_and_the_filter_list_follows_the_shared_file(inputs):
    inputs["nova.conf"] = "[filter_scheduler]\nenabled_filters = ComputeFilter, {{ 'Own' }}Filter\n"
    inputs.ask(CONTROL, *control(inputs), name="ctl1")
    api, scheduler, conductor, _ = (each.settings for each in control(inputs, "ctl2"))
    assert (values(api.aliases), api.pci_in_placement, conductor.pci_in_placement) == ([TITAN], True, True)
    assert scheduler.enabled_filters == ("ComputeFilter", "OwnFilter", "PciPassthroughFilter")
    assert not inputs.deployed().settings.pci_in_placement

    applied = control(inputs)
    inputs["nova.conf"] = ""
    inputs.ask(CONTROL, *applied, name="ctl1")
    filters = control(inputs)[1].settings.enabled_filters
    assert {"ImagePropertiesFilter", "PciPassthroughFilter"} < set(filters)
    assert "OwnFilter" not in filters


def test_a_controllers_own_file_does_not_override_the_pools(inputs):
    inputs["nova/ctl1/nova.conf"] = "[pci]\n" + line("alias", QAT) + "[filter_scheduler]\nenabled_filters = Own\n"
    inputs.ask(CONTROL, *control(inputs), name="ctl1")
    api, scheduler, *_ = (each.settings for each in control(inputs))
    assert (values(api.aliases), scheduler.enabled_filters) == (unordered(QAT, TITAN), ("Own", "PciPassthroughFilter"))
    assert values(control(inputs, "ctl2")[0].settings.aliases) == [TITAN]


def test_a_limited_run_keeps_the_aliases_of_other_hosts_even_unapplied(inputs):
    before = control(inputs)
    inputs.ask(NovaChange(aliases=(TITAN, QAT)), *before, name="ctl1")
    assert inputs.ask(NovaChange(aliases=(TITAN,)), *before, name="ctl1", partial=True) == []
    inputs.ask(NovaChange(aliases=(TITAN,)), *before, name="ctl1")
    assert values(control(inputs)[0].settings.aliases) == [TITAN]


def test_placement_gets_the_limits_that_the_operator_has_not_set(inputs):
    inputs["placement.conf"] = "[placement]\nmax_allocation_candidates = 50\n"
    order = inputs.order(NovaChange(placement_limits=True), *control(inputs), name="ctl1")
    assert inputs.write(order) == ["placement/placement-api.conf"]
    limits = control(inputs)[-1].settings.placement_limits
    assert (limits["max_allocation_candidates"], len(limits)) == ("50", 3)
    assert " -t nova,placement --limit ctl1" in kolla.command(order)


@pytest.mark.parametrize(
    ("files", "on_host", "message"),
    [
        ({"nova.conf": "[pci]\ndevice_spec = {{ x }}\n"}, line("device_spec", BY_IDS), "Jinja in line 2 of nova.conf"),
        ({}, line("passthrough_whitelist", [BY_IDS]), "nova_pci_passthrough_whitelist"),
        ({}, line("device_spec", NIC), "it would be lost"),
        ({"globals.yml": ""}, "", "must be the custom config folder"),
        ({HOME: "# BEGIN gpufleet.compute nova-compute\n"}, "", "is damaged"),
        (
            {"nova.conf": "[pci]\nalias = {}\n", HOME: "[pci]\n{% if x %}\nalias = {}\n{% endif %}\n"},
            "",
            "Jinja decides whether line 3",
        ),
    ],
)
def test_refuses_what_it_could_not_carry_or_cancel(inputs, files, on_host, message):
    for name, text in files.items():
        inputs[name] = text
    with pytest.raises(GpuError, match=message):
        inputs.ask(OFFER, running({"nova.conf": "[pci]\n" + on_host}))


def test_the_diff_has_gpu_options_only():
    text = "[pci]\nalias = {}\n  password = hunter2\n{% if x %}\ntoken = hunter2\n{% endif %}\n"
    assert kolla.gpu_options("nova.conf", text) == "[pci] alias = {}\n(withheld)\n"


def test_refuses_a_hosts_folder_that_is_a_link_but_not_a_linked_tree(inputs):
    inputs["tree/common/nova.conf"] = ""
    (inputs.path / "nova").symlink_to("tree")
    (inputs.path / "nova/gpu2").symlink_to("common")
    assert inputs.ask(OFFER) == [HOME]
    with pytest.raises(GpuError, match=r"nova/gpu2/nova-compute.conf must hold one host's .*/common/"):
        inputs.ask(OFFER, name="gpu2")


def test_what_a_host_says_is_not_written_as_jinja(inputs):
    section = MdevSection("nvidia-2", ("0000:3b:00.0",))
    inputs.ask(NovaChange(mdev_types=(section,)))
    text = "[devices]\nenabled_mdev_types = nvidia-2\n[mdev_nvidia-2]\ndevice_addresses = {{ 6 * 7 }}\n"
    inputs.ask(NovaChange(), running({"nova.conf": text}))
    assert inputs.deployed().settings.mdev_types == (section,)


def test_another_services_block_that_has_lost_its_end_hides_no_line(inputs):
    inputs.ask(OFFER)
    inputs["nova/gpu1/nova.conf"] = "# BEGIN gpufleet.compute nova-api\n[pci]\n" + line("device_spec", NIC)
    inputs.ask(OFFER, inputs.deployed())
    assert inputs.specs() == unordered(NIC, GPU)
