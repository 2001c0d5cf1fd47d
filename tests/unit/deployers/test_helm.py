"""The values for OpenStack-Helm's charts, as Helm gets them from a file and from Atmosphere's inventory."""

import json
from dataclasses import replace

import pytest

from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import MdevSection, NovaChange, Service
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.options import default_filters
from ansible_collections.gpufleet.compute.plugins.plugin_utils._deployers.edits import DEPLOYERS, instruction_for
from ansible_collections.gpufleet.compute.plugins.plugin_utils._deployers.folder import Folder
from ansible_collections.gpufleet.compute.plugins.plugin_utils._deployers.helm.export import read_deployed_values

from .charts import WIRING, Charts, multistring, nova_values
from .orders import BY_IDS, GPU, NIC, OTHER_NIC, QAT, TITAN, line, running, unordered, values

EIGHT = MdevSection("nvidia-233", ("0000:41:00.0",), "CUSTOM_EIGHT", 2)
FOUR = MdevSection("nvidia-232", ("0000:41:00.0",), "CUSTOM_FOUR")
PASSTHROUGH = NovaChange(device_specs=(GPU,), aliases=(TITAN,), report_in_placement=True)
CONTROL = NovaChange(aliases=(TITAN,), pci_in_placement=True, filters=("PciPassthroughFilter",))
ATMOSPHERES = ("ComputeFilter", "PciPassthroughFilter", "FailureDomainFilter")


@pytest.fixture(params=["openstack_helm", "atmosphere"])
def charts(request, tmp_path):
    return Charts(tmp_path, request.param)


@pytest.fixture
def helm(tmp_path):
    return Charts(tmp_path, "openstack_helm")


@pytest.fixture
def atmosphere(tmp_path):
    return Charts(tmp_path, "atmosphere")


def ask_host(charts, change, name="gpu1", **options):
    return charts.ask(change, charts.pod(host=name), name=name, **options)


def ask_controller(charts, change, defaults=None, **options):
    services = (Service.API, Service.SCHEDULER, Service.CONDUCTOR, Service.PLACEMENT)
    return charts.ask(change, *(charts.pod(each, defaults=defaults) for each in services), name="ctl1", **options)


def leave(charts):
    return charts.write(replace(charts.order(NovaChange(), charts.pod()), drops_block=True))


def test_a_host_gets_its_devices_beside_the_operators_and_other_hosts_keep_theirs(charts):
    other = {"pci": {"device_spec": json.dumps(OTHER_NIC)}, "DEFAULT": {"password": "input-secret"}}
    shared = {"pci": {"passthrough_whitelist": json.dumps([NIC, BY_IDS]), "alias": multistring(QAT)}}
    charts.give(nova_values(shared, {"net1": other, "gpu1": {"compute": {"cpu_shared_set": "0-3"}}}))
    before = charts.entries()["net1"], charts.pod(host="plain")

    ask_host(charts, replace(PASSTHROUGH, remove_device_specs=(BY_IDS,), mdev_types=(EIGHT,)))

    settings = charts.pod().settings
    assert values(settings.device_specs) == unordered(NIC, GPU)
    assert values(settings.aliases) == unordered(QAT, TITAN)
    assert (settings.mdev_types, settings.report_in_placement) == ((EIGHT,), True)
    assert charts.entries()["gpu1"]["conf"]["nova"]["compute"] == {"cpu_shared_set": "0-3"}
    assert (charts.entries()["net1"], charts.pod(host="plain")) == before
    shown = DEPLOYERS[charts.deployer].gpu_options(charts.own_file(), charts[charts.own_file()])
    assert "0000:04:00.0" in shown
    assert "input-secret" not in shown


def test_a_replaced_line_stays_out_after_the_change_no_longer_names_it(charts):
    charts.give(nova_values({"pci": {"device_spec": multistring(BY_IDS)}}))
    ask_host(charts, NovaChange(device_specs=(GPU,), remove_device_specs=(BY_IDS,)))
    assert ask_host(charts, NovaChange(device_specs=(GPU,))) == []
    ask_host(charts, NovaChange(remove_device_specs=(GPU,)))
    assert charts.pod().settings.device_specs == ()

    leave(charts)
    assert charts.pod().settings.device_specs == ()
    assert "would otherwise offer the cards again" in charts.warnings[0]


def test_a_profile_changes_and_the_host_leaves_without_touching_another(charts):
    charts.give(nova_values(hosts={"net1": {"pci": {"device_spec": json.dumps(NIC)}}}))
    for name in ("gpu1", "gpu2.example.org"):
        ask_host(charts, NovaChange(mdev_types=(EIGHT,)), name)
        assert "replaces the nova-compute pods" in charts.warnings[0]

    ask_host(charts, NovaChange(remove_mdev_types=(EIGHT.type,)), partial=True)
    assert (charts.pod().settings.mdev_types, charts.warnings) == ((), [])
    ask_host(charts, NovaChange(mdev_types=(FOUR,)), partial=True)
    assert (charts.pod().settings.mdev_types, charts.warnings) == ((FOUR,), [])
    ask_host(charts, NovaChange(remove_mdev_types=(FOUR.type,)))
    leave(charts)

    assert list(charts.entries()) == ["net1", "gpu2.example.org"]
    assert charts.pod(host="gpu2.example.org").settings.mdev_types == (EIGHT,)
    assert "gpu1" not in charts[charts.own_file()]


@pytest.mark.parametrize("enabled", [["nvidia-1"], ["nvidia-1", FOUR.type]])
def test_the_operators_options_of_a_type_do_not_show_through(charts, enabled):
    section = {"device_addresses": "0000:3b:00.0", "max_instances": 1}
    charts.give(nova_values({"devices": {"enabled_mdev_types": enabled}, f"mdev_{FOUR.type}": section}))
    ask_host(charts, NovaChange(mdev_types=(FOUR,)))
    assert charts.pod().settings.mdev_types == (MdevSection("nvidia-1"), FOUR)


def test_a_later_edit_of_the_operators_entries_is_carried_along(charts):
    ask_host(charts, PASSTHROUGH)
    charts.give(nova_values(hosts={"new": {"DEFAULT": {"debug": True}}}))
    ask_host(charts, PASSTHROUGH)
    assert list(charts.entries()) == ["new", "gpu1"]


@pytest.mark.parametrize(("others", "warns"), [(39, False), (40, True)])
def test_a_release_that_may_outgrow_its_secret_is_warned_of(helm, others, warns):
    helm.give(nova_values(hosts={f"net{number}": {} for number in range(others)}))
    helm.ask(PASSTHROUGH)
    assert any("no longer fits the Secret" in each for each in helm.warnings) == warns


def test_the_control_plane_gets_shared_options_and_a_gpu_host_only_its_own_aliases(charts):
    charts.give(nova_values({"pci": {"alias": json.dumps(QAT)}}))
    charts.give({"conf": {"placement": {"placement": {"max_allocation_candidates": 50}}}}, "placement")
    ask_host(charts, NovaChange(mdev_types=(FOUR,)))
    ask_controller(charts, replace(CONTROL, placement_limits=True))

    assert values(charts.pod(Service.API).settings.aliases) == unordered(QAT, TITAN)
    assert charts.pod(Service.CONDUCTOR).settings.pci_in_placement
    assert charts.pod(Service.SCHEDULER).settings.enabled_filters == (*default_filters(34), "PciPassthroughFilter")
    limits = charts.pod(Service.PLACEMENT).settings.placement_limits
    assert (limits["max_allocation_candidates"], len(limits)) == ("50", 3)
    assert values(charts.pod().settings.aliases) == [QAT]
    assert "every nova-compute restarts" in charts.warnings[0]

    ask_controller(charts, replace(CONTROL, aliases=(), remove_aliases=("titan",)))
    assert values(charts.pod(Service.API).settings.aliases) == [QAT]


def test_a_new_host_may_have_inherited_the_aliases_of_the_pools(charts):
    ask_controller(charts, CONTROL)
    ask_host(charts, NovaChange(mdev_types=(FOUR,)))
    assert charts.pod().settings.mdev_types == (FOUR,)


def test_the_deployers_own_filters_are_repeated_only_when_one_must_be_added(charts):
    defaults = {"filter_scheduler": {"enabled_filters": ", ".join(ATMOSPHERES)}}
    ask_controller(charts, CONTROL, defaults)
    assert "enabled_filters" not in charts.ours()["conf"]["nova"]["filter_scheduler"]

    for _ in range(2):
        ask_controller(charts, replace(CONTROL, filters=("PciPassthroughFilter", "NUMATopologyFilter")), defaults)
        ask_host(charts, PASSTHROUGH)
        assert charts.pod(Service.SCHEDULER).settings.enabled_filters == (*ATMOSPHERES, "NUMATopologyFilter")

    charts.give(nova_values({"filter_scheduler": {"enabled_filters": {"type": "csv", "values": ["Mine"]}}}))
    ask_host(charts, PASSTHROUGH)
    filters = charts.ours()["conf"]["nova"]["filter_scheduler"]["enabled_filters"]
    assert filters == "Mine,PciPassthroughFilter,NUMATopologyFilter"


def test_text_that_looks_like_a_template_stays_text(charts):
    alias = {**TITAN, "name": "{{ fail 'x' }} {% a %} {# $b"}
    ask_host(charts, NovaChange(device_specs=(GPU,), aliases=(alias,)))
    assert values(charts.pod().settings.aliases) == [alias]
    assert not any(start in charts[charts.own_file()] for start in ("{{", "{%", "{#"))


def test_a_filter_of_the_scheduler_that_is_no_name_reaches_no_template(charts):
    with pytest.raises(GpuError, match="is no filter"):
        ask_controller(charts, CONTROL, {"filter_scheduler": {"enabled_filters": "{{ 1 }}"}})


def test_the_operators_scalars_keep_their_spelling(helm):
    typed = ["a: 0000:41:00.0", "b: 'y'", "c: '1e3'", "d: 010", "e: yes", "f: 2020-01-01"]
    helm.give(f"conf: {{overrides: {{nova_compute: {{hosts: [{{name: net1, conf: {{{', '.join(typed)}}}}}]}}}}}}")
    helm.ask(PASSTHROUGH)
    assert set(typed) <= {each.strip() for each in helm[helm.own_file()].splitlines()}


def test_jinja_and_secrets_in_the_operators_entries_are_carried_unread(atmosphere):
    entry = "{name: net1, conf: {a: '{{ b }}', c: !vault '$ANSIBLE_VAULT;1.1', d: !unsafe '{{ e }}'}}"
    atmosphere.give(f"{{conf: {{overrides: {{nova_compute: {{hosts: [{entry}]}}}}}}}}")
    atmosphere.ask(PASSTHROUGH)
    assert all(each in atmosphere[atmosphere.own_file()] for each in ("a: '{{ b }}'", "c: !vault", "d: !unsafe"))


@pytest.mark.parametrize(
    ("typed", "place"),
    [
        ({"conf": "{{ mine }}"}, "conf in"),
        (nova_values({"pci": "{{ mine }}"}), "conf.nova.pci.device_spec"),
        (nova_values({"pci": {"alias": "{{ mine | to_json }}"}}), "conf.nova.pci.alias"),
        (nova_values({"pci": {"alias": {"type": "multistring", "values": "{{ mine }}"}}}), "conf.nova.pci.alias"),
        ({"conf": {"overrides": {"nova_compute": {"hosts": "{{ mine }}"}}}}, "nova_compute.hosts"),
        (nova_values(hosts={"{{ name }}": {}}), "nova_compute.hosts"),
    ],
)
def test_jinja_that_hides_what_must_be_carried_is_refused(atmosphere, typed, place):
    atmosphere.give(typed)
    with pytest.raises(GpuError, match=rf"{place}.* without Jinja"):
        atmosphere.ask(PASSTHROUGH)


def test_jinja_in_an_option_that_the_pools_leave_alone_is_no_obstacle(atmosphere):
    atmosphere.give(nova_values({"pci": {"device_spec": "{{ nics | to_json }}"}}))
    atmosphere.ask(NovaChange(mdev_types=(FOUR,)), running({"nova.conf": f"[pci]\n{line('device_spec', NIC)}"}))
    assert set(atmosphere.entries()["gpu1"]["conf"]["nova"]) == {"devices", f"mdev_{FOUR.type}"}


def test_a_host_does_not_silently_lose_the_overrides_of_its_label(charts):
    labels = [{"label": {"key": "kind", "values": ["gpu"]}, "conf": {"nova": {"DEFAULT": {"debug": True}}}}]
    charts.give(nova_values(labels=labels))
    with pytest.raises(GpuError, match=r"overrides by label.*Add an entry for gpu1"):
        ask_host(charts, PASSTHROUGH)
    charts.give(nova_values(hosts={"gpu1": {}}, labels=labels))
    ask_host(charts, PASSTHROUGH)
    assert charts.merged()["conf"]["overrides"]["nova_compute"]["labels"] == labels


@pytest.mark.parametrize(
    ("files", "error"),
    [
        ({"nova.conf": f"[pci]\n{line('device_spec', NIC)}"}, "physnet1.* would be lost"),
        ({"nova.conf": f"[pci]\n{line('device_spec', GPU)}"}, "If an earlier run wrote it, restore .*gpufleet-nova"),
        ({"nova.conf": f"[pci]\n{line('alias', QAT)}"}, "qat.* would be lost"),
        ({"nova.conf": "[devices]\nenabled_mdev_types = nvidia-1\n"}, "the mdev type nvidia-1"),
        ({"nova.conf.d/a.conf": f"[pci]\n{line('alias', TITAN)}"}, "a.conf sets alias"),
        ({"nova.conf.d/a.conf": "[pci]\nreport_in_placement = false\n"}, "a.conf sets report_in_placement"),
    ],
)
def test_a_setting_that_does_not_come_from_the_values_is_refused(charts, files, error):
    with pytest.raises(GpuError, match=error):
        charts.ask(PASSTHROUGH, running(files))


def test_a_drop_in_that_the_pools_leave_alone_is_not_copied(charts):
    charts.ask(PASSTHROUGH, running({"nova.conf.d/a.conf": f"[pci]\n{line('device_spec', NIC)}"}))
    assert values(charts.pod().settings.device_specs) == [GPU]


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"name": "GPU_1"}, "kubernetes.io/hostname"),
        ({"name": "gpu-node-in-rack-12.example.org"}, "Kubernetes refuses"),
        ({"major": 25}, "Zed"),
    ],
)
def test_a_host_that_the_chart_cannot_serve_is_refused(charts, options, error):
    with pytest.raises(GpuError, match=error):
        charts.ask(NovaChange(device_specs=(GPU,)), **options)


@pytest.mark.parametrize(
    ("spoil", "error"),
    [
        (lambda text: text[: text.index("# Record")], "damaged"),
        (lambda text: text.replace('"aliases": [', '"aliases": '), "damaged"),
        (lambda text: text.replace("host gpu1:", "host gpu1"), "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: f"mine: 1\n{text}", "outside its block"),
    ],
)
def test_a_damaged_record_is_refused(charts, spoil, error):
    charts.ask(PASSTHROUGH)
    charts[charts.own_file()] = spoil(charts[charts.own_file()])
    with pytest.raises(GpuError, match=error):
        charts.ask(PASSTHROUGH, name="gpu2")


def test_files_that_were_saved_on_windows_give_the_same_values(charts):
    charts.give(nova_values({"pci": {"alias": json.dumps(QAT)}}))
    ask_host(charts, PASSTHROUGH)
    pod, expected = charts.pod(), charts[charts.own_file()]
    for name in (charts.own_file(), charts.their_file()):
        charts[name] = "\ufeff" + charts[name].replace("\n", "\r\n")
    charts.ask(PASSTHROUGH, pod)
    assert charts[charts.own_file()] == expected


@pytest.mark.parametrize("text", [None, "", "$ANSIBLE_VAULT;1.1;AES256\n31\n", "conf: ENC[a]\nsops: {}\n"])
def test_values_that_are_missing_or_encrypted_are_not_taken_for_none(helm, text):
    (helm.path / "nova.yaml").unlink()
    if text is not None:
        helm["nova.yaml"] = text
    with pytest.raises(GpuError, match="helm get values nova"):
        helm.ask(PASSTHROUGH)


def test_the_line_that_a_refusal_gives_joins_the_operators_variable_to_ours(atmosphere):
    atmosphere["group_vars/all/nova.yml"] = "nova_helm_values: {pod: {}}\n"
    with pytest.raises(GpuError, match="rename your nova_helm_values to site_nova_helm_values") as refusal:
        atmosphere.ask(PASSTHROUGH)
    assert str(refusal.value).splitlines()[-1] == WIRING.format(chart="nova").strip()


@pytest.mark.parametrize("path", ["host_vars/ctl1.yml", "group_vars/controllers/a.yml", "group_vars/all/z.yml"])
@pytest.mark.parametrize("variable", ["nova_helm_values", "site_nova_helm_values"])
def test_a_second_definition_in_the_inventory_is_refused(atmosphere, path, variable):
    atmosphere[path] = f"{variable}: {{}}\n"
    with pytest.raises(GpuError, match=f"{variable} is set in .*{path}"):
        atmosphere.ask(PASSTHROUGH)


def test_an_export_stands_in_for_the_pods_and_the_command_renews_it(helm):
    folder = Folder(str(helm.path))
    assert read_deployed_values(folder, 34) == ()
    helm["deployed-nova.yaml"] = json.dumps(nova_values({"pci": {"alias": multistring(QAT)}, "quota": {"driver": "a"}}))
    api, *others = read_deployed_values(folder, 34)
    assert (values(api.settings.aliases), api.scheduling) == ([QAT], {"driver": "a"})
    assert [each.service for each in others] == [Service.SCHEDULER, Service.CONDUCTOR]

    order = helm.order(CONTROL, replace(helm.pod(Service.API), files=api.files))
    upgrade = "helm upgrade nova {0}/charts/nova --values {0}/nova.yaml --values {0}/gpufleet-nova.yaml"
    assert upgrade.format(helm.path) + " && helm get values nova" in instruction_for(order)
    assert "helm get" not in instruction_for(helm.order(CONTROL, helm.pod(Service.API)))

    helm["deployed-nova.yaml"] = ""
    with pytest.raises(GpuError, match="is empty"):
        read_deployed_values(folder, 34)


def test_atmosphere_deploys_placement_only_where_it_has_values(atmosphere):
    services = atmosphere.pod(Service.API), atmosphere.pod(Service.PLACEMENT)
    assert instruction_for(atmosphere.order(CONTROL, *services)).endswith("atmosphere.openstack --tags nova`")
    assert "--tags placement,nova" in instruction_for(atmosphere.order(NovaChange(placement_limits=True), *services))
