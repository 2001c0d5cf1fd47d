"""OpenStack-Ansible's variables, as Ansible's own loader and precedence give them to a host."""

import json

import pytest
from ansible.inventory.manager import InventoryManager
from ansible.parsing.dataloader import DataLoader
from ansible.template import Templar
from ansible.vars.manager import VariableManager
from unit.deployers.orders import BY_IDS, GPU, NIC, OTHER_NIC, QAT, TITAN, Inputs, line, running, unordered, values

from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import MdevSection, NovaChange, Service
from ansible_collections.gpufleet.compute.plugins.plugin_utils._deployers.openstack_ansible import (
    deployer as openstack_ansible,
)

OFFER = NovaChange(device_specs=(GPU,), remove_device_specs=(BY_IDS,), aliases=(TITAN,), report_in_placement=True)
CONTROL = NovaChange(aliases=(TITAN,), pci_in_placement=True, filters=("PciPassthroughFilter", "NUMATopologyFilter"))
CONTROLLER = [running({}, service) for service in (Service.API, Service.SCHEDULER, Service.CONDUCTOR)]
CONTROL_GROUPS = ("nova_api_os_compute", "nova_conductor", "nova_scheduler")
GROUPS = {
    "nova_all": {"children": ["nova_compute", *CONTROL_GROUPS]},
    "nova_compute": {"hosts": ["gpu1", "gpu2", "aio"]},
    "a_rack": {"hosts": ["gpu2"]},
    "placement_api": {"hosts": ["placement1"]},
    **{group: {"hosts": ["ctl1", "ctl2", "aio"]} for group in CONTROL_GROUPS},
}


@pytest.fixture
def inputs(tmp_path):
    inputs = Inputs(tmp_path, "openstack_ansible")
    hosts = {host: {} for group in GROUPS.values() for host in group.get("hosts", ())}
    inputs["openstack_inventory.json"] = json.dumps({"_meta": {"hostvars": hosts}, **GROUPS})
    inputs["inventory.yml"] = json.dumps(
        {name: {key: dict.fromkeys(members) for key, members in group.items()} for name, group in GROUPS.items()}
    )
    return inputs


def variables(inputs, host="gpu1"):
    loader = DataLoader()
    inventory = InventoryManager(loader, [str(inputs.path / "inventory.yml")])
    return VariableManager(loader, inventory).get_vars(host=inventory.get_host(host))


def on_host(*specs):
    return running({"nova.conf": "[pci]\n" + "".join(line("device_spec", spec) for spec in specs)})


def test_the_values_that_win_for_the_host_are_carried_and_refreshed(inputs):
    inputs["group_vars/nova_all.yml"] = f"nova_device_spec: [{json.dumps(OTHER_NIC)}]\n"
    inputs["group_vars/a_rack.yml"] = f"nova_pci_alias: ['{json.dumps(QAT)}']\n"
    inputs["group_vars/nova_compute/pci.yml"] = f"nova_device_spec: '{json.dumps([NIC, BY_IDS])}'\n"
    inputs["group_vars/all.yml"] = "nova_nova_conf_overrides: {DEFAULT: {debug: '{{ debug }}'}}\n"
    assert inputs.ask(OFFER, on_host(NIC, BY_IDS)) == ["host_vars/gpu1.yml"]
    found = variables(inputs)
    assert (values(found["nova_device_spec"]), values(found["nova_pci_alias"])) == (unordered(NIC, GPU), [TITAN])
    assert found["nova_nova_conf_overrides"] == {
        "DEFAULT": {"debug": "{{ debug }}"},
        "pci": {"report_in_placement": True},
    }

    inputs["group_vars/nova_compute/pci.yml"] = f"nova_device_spec: ['{json.dumps(BY_IDS)}']\n"
    inputs.ask(NovaChange(device_specs=(GPU,)), on_host(NIC, GPU))
    assert values(variables(inputs)["nova_device_spec"]) == [GPU]


@pytest.mark.parametrize("file", ["host_vars/gpu1.yml", "host_vars/gpu1", "host_vars/gpu1/nova.yml"])
def test_the_hosts_own_file_keeps_all_else_and_comes_back_whole(inputs, file):
    inputs[file] = original = (
        f"---\n# NICs\nnova_device_spec:\n- '{json.dumps(NIC)}'\n\n  # old\n- '{json.dumps(BY_IDS)}'\n\nother: 1\n"
        "nova_nova_conf_overrides:\n  barbican:\n    password: !vault |\n      $ANSIBLE_VAULT;1.1;AES256\n      3161\n"
    )
    (written,) = inputs.ask(NovaChange(device_specs=(GPU,), report_in_placement=True))
    found = variables(inputs)
    assert (values(found["nova_device_spec"]), found["other"]) == (unordered(NIC, BY_IDS, GPU), 1)
    assert type(found["nova_nova_conf_overrides"]["barbican"]["password"]).__name__ == "EncryptedString"
    assert "VAULT" not in openstack_ansible.gpu_options(written, inputs[written])
    inputs.ask(NovaChange())
    assert inputs[file] == original


def test_discovery_of_mdev_types_is_off_even_once_the_last_type_has_gone(inputs):
    inputs["group_vars/all.yml"] = "nova_nova_conf_overrides: {mdev_nvidia-233: {max_instances: 1}}\n"
    inputs.ask(NovaChange(mdev_types=(MdevSection("nvidia-233", ("0000:41:00.0",), "CUSTOM_T4"),)))
    found = variables(inputs)
    assert found["nova_enabled_mdev_types"] == [{"type": "nvidia-233", "address": ["0000:41:00.0"]}]
    assert found["nova_nova_conf_overrides"] == {"mdev_nvidia-233": {"mdev_class": "CUSTOM_T4"}}
    inputs.ask(NovaChange(remove_mdev_types=("nvidia-233",)))
    found = variables(inputs)
    assert (found["nova_enabled_mdev_types"], found["nova_discover_mdev_types"]) == ([], False)


def test_an_override_that_would_hide_the_variable_takes_the_lines(inputs):
    overrides = {"pci": {"device_spec": json.dumps(NIC), "passthrough_whitelist": json.dumps(BY_IDS)}}
    inputs["group_vars/all.yml"] = json.dumps({"nova_nova_conf_overrides": overrides})
    inputs.ask(OFFER, on_host(NIC, BY_IDS))
    pci = variables(inputs)["nova_nova_conf_overrides"]["pci"]
    assert (set(pci), values(pci["device_spec"])) == ({"device_spec", "report_in_placement"}, unordered(NIC, GPU))


def test_controllers_get_group_variables_unless_their_own_would_win(inputs):
    inputs["group_vars/all.yml"] = "nova_scheduler_extra_filters: [Own]\n"
    inputs["host_vars/ctl2.yml"] = f"nova_pci_alias: ['{json.dumps(QAT)}']\n"
    assert inputs.ask(CONTROL, *CONTROLLER, name="ctl1") == ["group_vars/nova_scheduler.yml"]
    assert inputs.ask(CONTROL, *CONTROLLER, name="ctl2") == ["host_vars/ctl2.yml"]
    assert variables(inputs, "ctl1")["nova_scheduler_extra_filters"] == ["Own", "PciPassthroughFilter"]
    assert values(variables(inputs, "ctl2")["nova_pci_alias"]) == unordered(QAT, TITAN)
    assert "nova_pci_alias" not in variables(inputs)


def test_a_compute_that_is_a_controller_keeps_both_sets_of_settings(inputs):
    inputs.ask(OFFER, name="aio")
    inputs.ask(NovaChange(aliases=(TITAN, QAT), pci_in_placement=True), *CONTROLLER, name="aio")
    assert inputs.ask(OFFER, name="aio") == []
    found = variables(inputs, "aio")
    assert values(found["nova_pci_alias"]) == unordered(QAT, TITAN)
    assert set(found["nova_nova_conf_overrides"]) == {"pci", "filter_scheduler"}


def test_placement_has_its_own_variable_and_playbook(inputs):
    order = inputs.order(NovaChange(placement_limits=True), running({}, Service.PLACEMENT), name="placement1")
    inputs.write(order)
    assert set(variables(inputs, "placement1")["placement_placement_conf_overrides"]) == {"placement", "workarounds"}
    assert openstack_ansible.command(order) == "openstack-ansible openstack.osa.placement --limit localhost,placement1"


@pytest.mark.parametrize(
    ("majors", "playbook"),
    [([29], "/opt/openstack-ansible/playbooks/os-nova-install.yml"), ([29, 30], "openstack.osa.nova")],
)
def test_the_playbook_has_the_name_of_its_release(inputs, majors, playbook):
    (words,) = openstack_ansible.argument_lists([inputs.order(OFFER, major=major) for major in majors])
    assert words == ["openstack-ansible", playbook, "--limit", "localhost,gpu1"]


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("user_variables.yml", "nova_nova_conf_overrides: {}", "user_variables.yml sets it for every host"),
        ("group_vars/all.yml", "nova_device_spec: '{{ nics }}'", "nova_device_spec in group_vars/all.yml must be"),
        ("host_vars/gpu1.yml", "$ANSIBLE_VAULT;1.1;AES256\n3161\n", "Move it into a folder host_vars/gpu1/"),
        ("host_vars/gpu1.yml", "nova_pci_alias: &a []\nother: *a\n", "Move it into a folder"),
        ("group_vars/all.yml", "password: 'hunter2\n", r"^group_vars/all.yml is not valid YAML at line 2\.$"),
        ("openstack_inventory.json", '{"_meta": {"hostvars": {"gpu01": {}}}}', "Did you mean gpu01"),
    ],
)
def test_refuses_variables_that_would_not_count(inputs, file, text, message):
    inputs[file] = text
    with pytest.raises(GpuError, match=message):
        inputs.ask(OFFER)


def test_refuses_to_lose_a_line_whose_variable_it_cannot_find(inputs):
    with pytest.raises(GpuError, match=r"physnet1.*would be lost"):
        inputs.ask(OFFER, on_host(NIC))


def test_refuses_to_lose_a_discovered_mdev_type(inputs):
    change = NovaChange(mdev_types=(MdevSection("nvidia-472", ("0000:41:00.4",)),))
    host = running({"nova.conf": "[devices]\nenabled_mdev_types = nvidia-233\n"})
    with pytest.raises(GpuError, match=r"nvidia-233.*would be lost. Add it to nova_enabled_mdev_types"):
        inputs.ask(change, host)
    inputs["host_vars/gpu1.yml"] = "nova_enabled_mdev_types: [{type: nvidia-233}]\n"
    inputs.ask(change, host)
    assert [entry["type"] for entry in variables(inputs)["nova_enabled_mdev_types"]] == ["nvidia-233", "nvidia-472"]


def test_a_line_that_only_jinja_could_give_is_warned_of_until_the_deployer_has_run(inputs):
    inputs["group_vars/all.yml"] = "nova_device_spec: ['{{ nic }}']\n"
    for _ in range(2):
        inputs.ask(OFFER, on_host(NIC))
        assert ["physnet1" in warning for warning in inputs.warnings] == [True]
    inputs.ask(OFFER, on_host(NIC, GPU))
    assert inputs.warnings == []


def test_controllers_that_inherit_different_values_each_keep_their_own(inputs):
    inputs["group_vars/nova_compute.yml"] = "nova_nova_conf_overrides: {DEFAULT: {debug: true}}\n"
    assert inputs.ask(CONTROL, *CONTROLLER, name="ctl1") == ["host_vars/ctl1.yml"]
    assert variables(inputs, "aio")["nova_nova_conf_overrides"] == {"DEFAULT": {"debug": True}}


@pytest.mark.parametrize("file", ["group_vars/gpu_nodes.yml", "group_vars/gpu_nodes/nova.yml"])
def test_a_group_of_another_inventory_is_not_overridden_unseen(inputs, file):
    inputs["group_vars/README"] = "Mind: this: is no YAML\n"
    inputs[file] = overrides = "nova_nova_conf_overrides: {DEFAULT: {debug: true}}\n"
    with pytest.raises(GpuError, match=f"{file} sets it for a group .* Set it in host_vars/gpu1"):
        inputs.ask(OFFER)
    inputs["host_vars/gpu1.yml"] = overrides
    assert inputs.ask(OFFER) == ["host_vars/gpu1.yml"]


@pytest.mark.parametrize("host", ["gpu1", "gpu2"])
def test_refuses_a_file_that_hosts_share_through_a_link(inputs, host):
    inputs["host_vars/gpu1.yml"] = "other: 1\n"
    (inputs.path / "host_vars/gpu2.yml").symlink_to("gpu1.yml")
    with pytest.raises(GpuError, match=f"host_vars/{host}.yml must hold one host's settings"):
        inputs.ask(OFFER, name=host)


def test_a_file_that_may_get_passwords_is_hidden_from_other_users(inputs):
    inputs["host_vars/gpu1.yml"] = "other: 1\n"
    (inputs.path / "host_vars/gpu1.yml").chmod(0o644)
    inputs.ask(OFFER)
    assert (inputs.path / "host_vars/gpu1.yml").stat().st_mode & 0o777 == 0o600


def test_unsafe_lists_and_mappings_can_be_added_to(inputs):
    inputs["group_vars/all.yml"] = (
        f"nova_device_spec: !unsafe ['{json.dumps(NIC)}']\nnova_nova_conf_overrides: !unsafe {{a: {{b: '{{{{x'}}}}\n"
    )
    inputs.ask(OFFER, on_host(NIC))
    found = variables(inputs)
    assert values(found["nova_device_spec"]) == unordered(NIC, GPU)
    assert found["nova_nova_conf_overrides"] == {"a": {"b": "{{x"}, "pci": {"report_in_placement": True}}
    assert "b: !unsafe" in inputs["host_vars/gpu1.yml"]


def test_a_tagged_line_is_carried_unread(inputs):
    inputs["group_vars/all.yml"] = "nova_device_spec: [!unsafe '{{x']\n"
    inputs.ask(OFFER)
    assert variables(inputs)["nova_device_spec"] == ["{{x", json.dumps(GPU)]


@pytest.mark.parametrize("name", ["{{ 6 * 7 }}", "{% raw %}{# é #}", "a;b: 'c' \"d\" # e", "$host \\$"])
def test_text_stays_text(inputs, name):
    inputs.ask(NovaChange(aliases=({**TITAN, "name": name},)))
    (typed,) = Templar(DataLoader(), {}).template(variables(inputs)["nova_pci_alias"])
    deployed = running({"nova.conf": f"[pci]\nalias = {typed.partition(';')[0]}\n"})
    assert values(deployed.settings.aliases) == [{**TITAN, "name": name}]
