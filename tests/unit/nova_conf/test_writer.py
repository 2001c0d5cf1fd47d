import json
from dataclasses import replace
from pathlib import Path

import pytest

from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import NovaChange, Service
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf import host
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.discovery import Installed
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.host import Selection
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.ini import Document, to_bytes
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.launch import Launch
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.logs import log_of
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.processes import process_identity
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.reader import Reader
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.state import LogMark
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.writer import Writer

ORIGINAL = b'# caf\xe9\n[DEFAULT]\ntransport_url = rabbit://nova:hunter2@mq/\n[pci]\nalias={"name": "old"}\n'
UNNUMBERED = Path(__file__).parent / "samples/nova-config-unnumbered.json"


def alias(name):
    return NovaChange(aliases=({"name": name},), remove_aliases=("old",))


def only(writer, service):
    return replace(writer, selection=replace(writer.selection, services=(service,)))


@pytest.fixture
def conf(tmp_path):
    path = tmp_path / "nova.conf"
    path.write_bytes(ORIGINAL)
    return path


@pytest.fixture
def writer(systemd, conf, tmp_path):
    for unit in ("nova-compute", "nova-api", "nova-scheduler"):
        systemd.add(unit, conf)
    return Writer(systemd, Selection(tuple(Service), version="34.0.0"), tmp_path / "state/nova.json")


def test_restarts_only_the_services_that_use_the_change_and_only_once(writer, systemd):
    assert writer.apply(alias("a"))["restarted"] == [Service.API, Service.COMPUTE]
    assert not writer.apply(alias("a"))["changed"]
    assert systemd.restarts == ["nova-api", "nova-compute"]
    assert writer.state_file.stat().st_mode & 0o777 == 0o600


def test_check_mode_predicts_the_result_and_touches_nothing(writer, systemd, conf):
    predicted = replace(writer, check_mode=True).apply(alias("a"))
    assert (conf.read_bytes(), systemd.restarts, writer.state_file.exists()) == (ORIGINAL, [], False)
    assert predicted == writer.apply(alias("a"))
    assert predicted["diff"][0]["after"] == '[pci] alias = {"name": "a"}\n'
    assert "hunter2" not in repr(predicted)


def test_a_service_that_shares_the_file_is_stale_only_once_its_own_settings_change(writer, conf):
    def stale():
        return [config.service for config in writer.apply(alias("a"))["nova"].services if config.stale]

    assert stale() == []
    writer = replace(writer, restart=False)
    conf.write_bytes(conf.read_bytes() + b"[filter_scheduler]\nenabled_filters = ComputeFilter\n")
    assert Service.SCHEDULER in stale()


def test_a_service_that_missed_an_edit_restarts_only_on_request(writer, systemd, monkeypatch):
    monkeypatch.setattr(host, "is_stale", lambda run, installed, reader: installed.service is Service.COMPUTE)
    assert writer.apply(NovaChange())["restarted"] == []
    assert replace(writer, restart_stale=True).apply(NovaChange())["restarted"] == [Service.COMPUTE]


def test_does_not_start_a_stopped_service(writer, systemd):
    systemd.stop("nova-compute")
    assert writer.apply(alias("a"))["restarted"] == [Service.API]


def test_a_restart_stays_pending_until_someone_makes_it(writer, systemd):
    nova = replace(writer, restart=False).apply(alias("a"))["nova"]
    assert [config.restart_pending for config in nova.services] == [True, True, False]
    systemd.start("nova-api")
    result = writer.apply(alias("a"))
    assert (result["changed"], result["files"], result["restarted"]) == (True, [], [Service.COMPUTE])


def test_a_service_that_shares_the_file_restarts_when_its_turn_comes(writer):
    assert only(writer, Service.COMPUTE).apply(alias("a"))["restarted"] == [Service.COMPUTE]
    assert only(writer, Service.API).apply(alias("a"))["restarted"] == [Service.API]


def test_restores_a_service_that_dies_and_quotes_its_error(writer, systemd, conf):
    with pytest.raises(GpuError) as error:
        only(writer, Service.COMPUTE).apply(alias("fatal"))
    assert str(error.value) == (
        "nova-compute did not come back. It exited while starting. It logged: nova.exception.PciInvalidAlias: "
        "no rabbit://***@mq/ for it. Its previous settings were restored, and it runs again."
    )
    assert (conf.read_bytes(), systemd.restarts) == (ORIGINAL, ["nova-compute"] * 2)
    assert not writer.apply(NovaChange())["changed"]
    assert not writer.roll_back()["changed"]


def test_restores_a_service_that_never_finishes_starting(writer, conf):
    with pytest.raises(GpuError, match="still starting after 2 s"):
        replace(only(writer, Service.COMPUTE), timeout=2).apply(alias("stuck"))
    assert conf.read_bytes() == ORIGINAL


def test_rollback_keeps_later_edits_and_starts_what_fell(writer, systemd, conf):
    writer.apply(alias("a"))
    systemd.stop("nova-compute")
    conf.write_bytes(conf.read_bytes() + b"[api]\nlater = 1\n")
    assert writer.roll_back()["restarted"] == [Service.API, Service.COMPUTE]
    assert conf.read_bytes() == ORIGINAL.replace(b"alias=", b"alias = ") + b"[api]\nlater = 1\n"


def test_rollback_refuses_to_overwrite_an_edit_of_its_own_line(writer, conf):
    writer.apply(alias("a"))
    conf.write_bytes(edited := conf.read_bytes().replace(b'"a"', b'"mine"'))
    with pytest.raises(GpuError, match="was edited after the last change"):
        writer.roll_back()
    assert conf.read_bytes() == edited


def test_rollback_leaves_a_change_to_other_services_alone(writer):
    writer.apply(NovaChange(filters=("PciPassthroughFilter",)))
    assert not only(writer, Service.COMPUTE).roll_back()["changed"]


def test_rollback_keeps_reporting_on_once_nova_depends_on_it(writer, conf):
    writer.apply(NovaChange(device_specs=({"vendor_id": "10de"},), report_in_placement=True))
    assert writer.roll_back()["nova"].config(Service.COMPUTE).running
    assert conf.read_bytes() == ORIGINAL + b"report_in_placement = true\n"


def test_the_state_file_holds_no_password_and_restores_every_byte(writer, conf):
    writer = replace(writer, restart=False)
    writer.apply(alias("a"))
    assert "hunter2" not in writer.state_file.read_text()
    writer.roll_back()
    assert conf.read_bytes() == ORIGINAL


def test_a_state_file_with_whole_files_and_no_format_still_serves(writer, systemd, conf):
    process = process_identity(systemd.processes["nova-compute"].pid)
    sample = UNNUMBERED.read_text().replace("FOLDER", str(conf.parent)).replace("PROCESS", process)
    (change,) = json.loads(sample)["last_change"]["files"]
    conf.write_bytes(to_bytes(change["after"]))
    writer.state_file.parent.mkdir()
    writer.state_file.write_text(sample)
    writer = only(writer, Service.COMPUTE)

    assert replace(writer, check_mode=True).apply(NovaChange())["restarted"] == [Service.COMPUTE]
    assert writer.roll_back()["restarted"] == []  # it still runs with the settings that come back
    assert conf.read_bytes() == to_bytes(change["before"])
    assert "hunter2" not in writer.state_file.read_text()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "is cut short or damaged. Remove it"),
        (lambda text: "", "is cut short or damaged. Remove it"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "has format 2, and this release reads up to 1"),
    ],
)
def test_an_unreadable_state_file_stops_any_change_until_it_is_removed(writer, conf, damage, message):
    writer = replace(writer, restart=False)
    writer.apply(alias("a"))
    writer.state_file.write_text(damaged := damage(writer.state_file.read_text()))
    before = conf.read_bytes()
    for action in (lambda: writer.apply(alias("b")), writer.roll_back):
        with pytest.raises(GpuError, match=message):
            action()
    assert (conf.read_bytes(), writer.state_file.read_text()) == (before, damaged)
    writer.state_file.unlink()
    assert writer.apply(alias("b"))["changed"]


@pytest.mark.parametrize(
    ("setting", "logged", "shown"),
    [
        ("password = hunter2", "no login with hunter2 here", "no login with *** here"),
        ("transport_url = rabbit://a:b@mq,nova:hunter%32@mq2/", "bad: 'hunter2'", "bad: '***'"),
        ("connection = mysql://nova:hunter2/x@db/", "no port: 'hunter2'", "no port: '***'"),
        ("", "{'user': 'a', 'password': 'hunter 2'}", "{'user': 'a', 'password': ***}"),
        ("", "token=hunter2 at amqp://a:b@c,d:e@f/", "token=*** at amqp://***@f/"),
        ("send_service_user_token = False\nauth_url = http://a:5000/", "False at 5000", "False at 5000"),
    ],
)
def test_a_logged_error_is_quoted_without_passwords(tmp_path, systemd, setting, logged, shown):
    (tmp_path / "nova-compute.log").write_text(f"ERROR nova ValueError: {logged}\n")
    reader = Reader(Service.COMPUTE, [Document("f", f"[DEFAULT]\nlog_dir = {tmp_path}\n{setting}\n")], 34)
    log = log_of(systemd, Installed(Launch(Service.COMPUTE), ()), reader)
    assert log.last_error(LogMark(0)) == f"ValueError: {shown}"
