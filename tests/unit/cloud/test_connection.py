import json
import socket
import subprocess
import sys
import traceback

import pytest

from ansible_collections.gpufleet.compute.plugins.module_utils._cloud.connection import connect
from ansible_collections.gpufleet.compute.plugins.module_utils._cloud.facts import PARTS, gather_facts
from ansible_collections.gpufleet.compute.plugins.module_utils._cloud.pause import resume
from ansible_collections.gpufleet.compute.plugins.module_utils._cloud.placement import list_providers
from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError

SECRET = "hunter2"


@pytest.fixture
def unserved_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held


def url_of(held):
    return "http://{}:{}".format(*held.getsockname())


@pytest.mark.parametrize("status", ["429 Too Many Requests", "503 Service Unavailable"])
def test_a_busy_service_is_asked_again_but_not_for_ever(placement, cloud, status):
    placement.before("GET", "/resource_providers", status=status, times=2)
    assert [provider.name for provider in list_providers(cloud.placement)] == ["gpu1"]

    placement.before("GET", "/resource_providers", status=status, times=100)
    with pytest.raises(GpuError, match=f"Placement answered GET /resource_providers with HTTP {status[:3]}"):
        list_providers(cloud.placement)


def test_a_service_that_never_answers_is_named(unserved_port):
    unserved_port.listen()
    cloud = connect({"auth_type": "none", "auth": {"endpoint": url_of(unserved_port)}}, timeout=0.05)

    with pytest.raises(GpuError, match=r"Placement did not answer.*raise api_timeout"):
        list_providers(cloud.placement)


def test_a_part_that_fails_hides_no_other(placement, unserved_port):
    def connect_without_nova():
        return connect({**placement.settings, "compute_endpoint_override": url_of(unserved_port)}, timeout=30)

    placement.before("GET", "/resource_providers", status="403 Forbidden")
    facts = gather_facts(connect_without_nova, strict=False)

    assert set(facts.unread) == set(PARTS) - {"standard_traits"}
    assert "admin role" in facts.unread["providers"]
    assert "COMPUTE_NODE" in facts.standard_traits
    with pytest.raises(GpuError, match=r"Could not read the cloud's hypervisors\. Could not reach Nova"):
        gather_facts(connect_without_nova)


@pytest.mark.usefixtures("placement")
def test_a_failed_login_fills_unread_unless_strict(unserved_port):
    auth = {"auth_url": f"{url_of(unserved_port)}/v3", "user_id": "u", "password": SECRET, "project_id": "p"}

    def log_in():
        return connect({"auth": auth}, timeout=30)

    assert "Could not reach Keystone" in gather_facts(log_in, ["flavors"], strict=False).unread["flavors"]
    with pytest.raises(GpuError, match="Could not reach Keystone"):
        gather_facts(log_in)


@pytest.mark.parametrize(
    ("clouds_yaml", "settings", "message"),
    [
        ("clouds: {lab: {}}", str({"auth": {"password": SECRET}}), "Known clouds: lab"),
        (f"clouds: {{lab: {{auth: {{password: *{SECRET}}}}}}}", "lab", "No readable clouds.yaml"),
        ("clouds: {}", {"auth": {"password": SECRET}}, "auth_url"),
        ("clouds: {}", [SECRET], "must be a name"),
    ],
)
def test_bad_settings_are_explained_without_being_quoted(tmp_path, monkeypatch, clouds_yaml, settings, message):
    (tmp_path / "clouds.yaml").write_text(clouds_yaml)
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(tmp_path / "clouds.yaml"))

    with pytest.raises(GpuError, match=message) as failure:
        connect(settings, timeout=30)
    assert SECRET not in "".join(traceback.format_exception(failure.value))


def test_the_option_is_hidden_yet_masks_nothing_in_the_result(placement):
    placement.add_host("admin-1")
    arguments = {"cloud": {**placement.settings, "unused_password": SECRET}, "names": ["admin-1"]}
    module = "ansible_collections.gpufleet.compute.plugins.modules.placement_provider_info"

    output = subprocess.check_output(
        [sys.executable, "-m", module], input=json.dumps({"ANSIBLE_MODULE_ARGS": arguments}), text=True
    )

    assert [provider["name"] for provider in json.loads(output)["providers"]] == ["admin-1"]
    assert SECRET not in output


def test_an_outage_at_the_end_of_a_pause_says_that_the_host_may_stay_closed(placement, unserved_port):
    cloud = connect({**placement.settings, "compute_endpoint_override": url_of(unserved_port)}, timeout=30)

    with pytest.raises(GpuError, match=r"Could not reach Nova.* may take no new servers until the next run"):
        resume(cloud, {"names": ["gpu1"]}, check_mode=False)
