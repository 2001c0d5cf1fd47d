"""The check that every job starts with."""

from pathlib import Path

import pytest

from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.plugin_utils._variables.check import Check, UnreadableError
from ansible_collections.gpufleet.compute.plugins.plugin_utils._variables.fleet_variables import OF_THE_FLEET
from ansible_collections.gpufleet.compute.plugins.plugin_utils._variables.host_variables import (
    OF_EACH_HOST,
    OF_THE_MONITOR,
)

ACCEPTED = {"id": "card-dead", "subject": "0000:41:00.0", "reason": "ordered"}
TASKS = Path(__file__).parents[3] / "roles/gpu_drain/tasks"
# A value, another spelling of it, and a different value.
FLEET = {
    "gpu_cloud": ({"auth": {"password": "secret"}, "a": 1}, {"a": 1, "auth": {"password": "secret"}}, "lab"),
    "gpu_report_dir": ("/reports", "/reports/", "/other"),
    "gpu_nova_pci_in_placement": (False, "No", True),
    "gpu_flavors_recreate": (True, "yes", False),
    "gpu_isolate_hosts": (False, "no", True),
    "gpu_serial": ([1], "1", "25%"),
    "gpu_audit_fail_on": ("warning", " Warning", "error"),
    "gpu_audit_ignore": ([ACCEPTED | {"host": None, "until": None}], ACCEPTED | {"subject": "41:00.0"}, []),
    "gpu_audit_snapshots": (["/a", "/b"], "/b, /a", "/a"),
    "gpu_repair_findings": (["card-dead"], "card-dead", ["mdev-missing"]),
    "gpu_repair_quarantine_share": ("10%", " 010 % ", "50%"),
    "gpu_verify_agent_servers": (["a", "b"], "b,a", ["a"]),
    "gpu_verify_canaries": (True, "true", False),
    "gpu_verify_canary_image": ("one", " one", "two"),
    "gpu_verify_canary_flavors": (["g1"], "g1", ["g2"]),
    "gpu_verify_canary_timeout": (60, "60", 600),
    "gpu_maintain_tasks": (f"{TASKS}/main.yml", f" {TASKS}/./main.yml", f"{TASKS}/drain.yml"),
    **{f"gpu_explain_{name}": ("7", 7, "two") for name in ("server", "flavor", "project", "image", "zone")},
    "gpu_decommission_service": (True, "Yes", False),
}
BY_NAME = {variable.name: variable for variable in (*OF_THE_FLEET, *OF_EACH_HOST)}
FAILING_TEMPLATE = object()
each_of_the_fleet = pytest.mark.parametrize("name", [variable.name for variable in OF_THE_FLEET])


class Inventory(dict):
    def names(self, host):
        return self[host]

    def value(self, host, name):
        if self[host].get(name) is FAILING_TEMPLATE:
            raise UnreadableError(f"{name} has a template that fails.")
        return self[host].get(name)


def checked(name, *values):
    """gpu1 has the first value, and is the only host in the run. Returns the fleet's value, errors and warnings."""
    inventory = Inventory({f"gpu{number}": {name: value} for number, value in enumerate(values, 1)})
    check = Check(inventory, BY_NAME[name].jobs[0], ["gpu1"])
    choice = check.settle(list(inventory)).get(name)
    for host in inventory:
        check.check_host(host, OF_EACH_HOST, is_read=False)
    return choice and choice.value, "\n".join(check.errors.lines()), "\n".join(check.warnings.lines())


@each_of_the_fleet
def test_unset_and_auto_yield_to_an_explicit_value_on_any_host(name):
    value, spelling, _ = FLEET[name]

    assert checked(name, None, "auto", value, "", " Auto", spelling) == (value, "", "")


@each_of_the_fleet
def test_without_an_explicit_value_the_default_holds(name):
    assert checked(name, None, "auto") == (BY_NAME[name].default, "", "")


@each_of_the_fleet
def test_explicit_values_that_differ_are_refused_with_their_hosts(name):
    value, _, other = FLEET[name]

    _, errors, _ = checked(name, None, value, other)

    assert errors.startswith(f"{name} holds for the whole fleet")
    assert "on gpu2, and" in errors
    assert "on gpu3." in errors
    assert "secret" not in errors


def test_the_default_never_takes_the_place_of_a_value_that_cannot_be_read():
    name = "gpu_nova_pci_in_placement"
    complaint = f"gpu2: {name} has a template that fails."

    assert checked(name, None, FAILING_TEMPLATE)[1] == complaint
    assert checked(name, False, FAILING_TEMPLATE) == (False, "", complaint)


@pytest.mark.parametrize(
    ("name", "typed", "advice"),
    [
        ("gpu_timeout", "5m", "write 300"),
        ("gpu_timeout", -1, "whole number of seconds"),
        ("gpu_timeout", True, "whole number of seconds"),
        ("gpu_host_reboot_timeout", "1.5 hours", "write 5400"),
        ("gpu_verify_guest_timeout", "30s", "write 30"),
        ("gpu_verify_canary_timeout", "soon", "whole number of seconds"),
        ("gpu_serial", "one", "a number of hosts such as 1"),
        ("gpu_serial", [1, "half"], "a share such as 25%"),
        ("gpu_audit_fail_on", "none", "Use error, warning or never"),
        ("gpu_audit_fail_on", False, "Use error, warning or never"),
        ("gpu_audit_ignore", [ACCEPTED | {"host:gpu1": None}], "Write `host: gpu1`"),
        ("gpu_audit_ignore", [ACCEPTED | {"host": ["gpu1", "gpu2"]}], "write an entry for each"),
        ("gpu_audit_ignore", ["card-dead"], "must be a mapping"),
        ("gpu_repair_findings", ["card-deed"], "card-dead"),
        ("gpu_nova_pci_in_placement", "maybe", "Use auto, true or false"),
        ("gpu_flavors_recreate", "always", "true or false"),
        ("gpu_host_reboot", "if needed", "true or false"),
        ("gpu_nova_deployer", "kola", "Did you mean kolla?"),
        ("gpu_nova_version", "newest", "gpu_nova_version is wrong"),
        ("gpu_nova_config_files", {"computer": ["/etc/nova/nova.conf"]}, "gpu_nova_config_files is wrong"),
        ("gpu_quarantine", ["3b:00"], "gpu_quarantine has a bad entry"),
        ("gpu_cloud", ["lab"], "a name from clouds.yaml"),
        ("gpu_drain_moves", "live,colt", "Did you mean cold?"),
        ("gpu_drain_moves", True, "gpu_drain_moves"),
        ("gpu_maintain_tasks", "/missing.yml", "cannot be read"),
        ("gpu_maintain_tasks", f"{TASKS}/../meta/main.yml", "no list of tasks"),
        ("gpu_maintain_tasks", f"{TASKS}/../../../playbooks/drain.yml", "is a playbook"),
        ("gpu_libvirt_uri", {"uri": "qemu:///system"}, "must be text"),
    ],
)
def test_a_bad_value_is_refused_with_what_would_work(name, typed, advice):
    _, errors, _ = checked(name, typed)

    assert errors.startswith("gpu1: ")
    assert advice in errors


@pytest.mark.parametrize(
    ("name", "typed"),
    [
        *(("gpu_timeout", each) for each in (300, "300", 300.0, None)),
        *(("gpu_serial", each) for each in (0, "30%", [1, 5, "100%"], [])),
        *(("gpu_quarantine", each) for each in ([], "3B:00.0, 0000:41:00.0", False)),
        *(("gpu_nova_version", each) for each in (2025.1, 31, "Epoxy")),
        ("gpu_nova_config_files", "/etc/nova/nova.conf"),
        ("gpu_nova_deployer", " Kolla"),
        ("gpu_nova_deployer_host", 101),
        ("gpu_host_reboot", "Yes"),
        ("gpu_cloud", False),
    ],
)
def test_a_value_as_people_type_it_is_accepted(name, typed):
    assert checked(name, typed)[1:] == ("", "")


@pytest.mark.parametrize(
    "typed", ["cold,live", "[cold, live]", "Cold LIVE", '["cold","live"]', ["cold", "live", "cold"]]
)
def test_moves_keep_their_order_however_they_are_typed(typed):
    assert [move.value for move in BY_NAME["gpu_drain_moves"].parse("moves", typed)] == ["cold", "live"]


def test_a_host_s_own_mistake_outside_the_run_holds_up_no_other_host():
    _, errors, warnings = checked("gpu_timeout", 300, "5m")

    assert not errors
    assert warnings.startswith("gpu2: gpu_timeout is '5m'")


@pytest.mark.parametrize(
    ("name", "typed", "advice"),
    [
        ("gpu_monitor_textfile_dir", "~/metrics", "starting with /"),
        ("gpu_monitor_textfile_dir", "/a\nb", "whole path"),
        ("gpu_monitor_interval", "5m", "write 300"),
        ("gpu_monitor_smi_timeout", 121, "at most 120"),
        ("gpu_monitor_state", "absnet", "Did you mean absent"),
        *(("gpu_repair_quarantine_share", typed, "such as 25%") for typed in (1, 0.25, "101%", "-5%", "12.5%")),
    ],
)
def test_a_slip_in_a_variable_about_health_is_refused_with_what_would_work(name, typed, advice):
    (variable,) = (each for each in (*OF_THE_FLEET, *OF_THE_MONITOR) if each.name == name)

    with pytest.raises(GpuError, match=f"{name} is .*{advice}"):
        variable.parse(name, typed)
