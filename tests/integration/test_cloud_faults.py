"""A full disk, and on one site with a guest: faults of the cloud, planted passwords and a tenant's name.

FAULT_SWEEP=all tries every fault at every request, and more playbooks, at over twice the cost.
GPULAB_ANSIBLE_PLAYBOOK and `-k playbooks` run those that need Ansible on another release of it.
"""

import itertools
import json
import os
import re
import time
from datetime import UTC, datetime, timedelta

import pytest
from integration import full_disk
from integration.cloud_jobs import GUEST, HOST, JOBS, MDEV, OTHER_JOBS, PCI, ROOT, Fence, ReleaseOrphan
from integration.faulty_proxy import TITLES, Fault, Proxy

from ansible_collections.gpufleet.compute.plugins.module_utils._cloud import api, provider_record
from ansible_collections.gpufleet.compute.plugins.module_utils._cloud.connection import connect
from ansible_collections.gpufleet.compute.plugins.module_utils._cloud.pause import resume
from ansible_collections.gpufleet.compute.plugins.module_utils._cloud.placement import list_providers
from ansible_collections.gpufleet.compute.plugins.module_utils._cloud.provider_changes import ensure_providers
from ansible_collections.gpufleet.compute.plugins.module_utils._cloud.provider_spec import ProviderSpec
from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from gpulab import Site
from gpulab.guest.handle import Guest

IS_THOROUGH = os.environ.get("FAULT_SWEEP") == "all"
NOVA_CONF = "/etc/nova/nova.conf"
# Like the lab's own passwords, these end in -secret.
PLANTED = """
[cinder]
# password = comment-secret
password = "cinder-secret"
[pci]
aliass = typo-secret
[devices]
password = devices-secret
"""
HOSTS = {
    "ctl1": {"controller": True, "nova_conf": PLANTED},
    "gpu1": {"cards": [{"model": "t4", "address": "0000:3b:00.0"}], "nova_conf": PLANTED},
}
FLAVOR = """é"'$host{{ 6 * 7 }}"""
POOLS = """
gpu_pools:
  - {{name: t4, profile: {profile}, flavors: [{{name: !unsafe {flavor}, vcpus: 1, ram: 512, disk: 1}}]}}
"""
PASSING = [Fault(429), Fault(503), Fault(401), Fault("dropped"), Fault("cut", lands=True), Fault(502, lands=True)]
LASTING = [Fault(503), Fault("dropped"), Fault(429), Fault(504), Fault(401)]
CONFLICT, LOST = Fault(409), Fault("dropped", lands=True)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site.up({"hosts": HOSTS}, tmp_path_factory.mktemp("cloud-faults")) as site:
        yield site


def play(site, playbook, profile="T4-4Q", **variables):
    """At Ansible's most talkative, after which no password is in its output or in any file of the collection's."""
    pools = site.folder.path / "pools.yml"
    pools.write_text(POOLS.format(profile=profile, flavor=json.dumps(FLAVOR)))
    run = site.playbook(f"gpufleet.compute.{playbook}", "-vvv", "--diff", f"-e@{pools}", variables=variables)
    assert not re.findall(r".{0,80}-secret", run.output)
    assert not [path for path in site.folder.report.rglob("*.*") if "-secret" in path.read_text()]
    for host in site.hosts.values():
        places = "/etc /etc/nova /etc/systemd/system /tmp /run/gpufleet* /usr/local/lib/gpufleet /var/lib/gpufleet"
        # The boot unit's code has the installer's option --module-signing-secret-key.
        search = f"find {places} -xdev -type f -newer /run/started -exec grep -lP -e '-secret(?!-key)' {{}} +"
        assert host.run(search, check=False).stdout.split() == [NOVA_CONF]
    return run


@pytest.fixture(scope="module")
def failed_run(site):
    """Without its host, the password is taken for a port, and Nova quotes it as it dies."""
    for host in site.hosts.values():
        host.run(f"touch /run/started; sleep 0.1; touch {NOVA_CONF}")
    gpu1 = site.host("gpu1")
    sound = gpu1.read(NOVA_CONF)
    gpu1.write(NOVA_CONF, sound.replace("bus-secret@localhost", "bus-secret"))
    try:
        return play(site, "provision")
    finally:
        gpu1.write(NOVA_CONF, sound)
        gpu1.run("systemctl reset-failed nova-compute; systemctl restart nova-compute")
        gpu1.wait_for_nova()


@pytest.fixture(scope="module")
def trap(tmp_path_factory):
    return tmp_path_factory.mktemp("trap") / "sprung"


@pytest.fixture(scope="module")
def guest(site, failed_run, trap):
    run = play(site, "provision", gpu_cloud="lab")
    assert run.rc == 0, run.output
    name = f'ü$(x) <b>{{{{ lookup("pipe", "touch {trap}") }}}}'
    server = site.boot(FLAVOR, name=name, cloud="lab-research")
    assert (server.status, server.name) == ("ACTIVE", name)
    return server


@pytest.fixture(scope="module")
def proxy(site):
    proxy = Proxy(site)
    yield proxy
    proxy.close()


@pytest.fixture
def cloud(site, guest, proxy, monkeypatch):
    """Reached through the proxy. Afterwards the guest must have all that it had."""
    monkeypatch.setattr(api, "_RETRY_PAUSES", (0, 0))
    monkeypatch.setattr(provider_record, "_CONFLICT_PAUSES", (0, 0, 0))
    proxy.inject()
    before = holdings(site, guest)
    cloud = connect(proxy.settings, timeout=60)
    assert cloud.nova and cloud.placement
    yield cloud
    assert holdings(site, guest) == before
    assert site.host("gpu1").losses() == []


def holdings(site, guest):
    allocations = site.cloud.placement.get(f"/allocations/{guest.id}").json()["allocations"]
    return site.gpus(guest), {provider: entry["resources"] for provider, entry in allocations.items()}


def each_once(*faults):
    """Every read fails at its first try, and so does every write the first time that it is made. Faults take turns."""
    failed, turns = set(), {is_write: itertools.cycle(faults) for is_write in (True, False)}

    def choose(request):
        key = (request.service, request.method, request.path)
        if key in failed:
            failed.difference_update([] if request.is_write else [key])
            return None
        failed.add(key)
        fault = next(turns[request.is_write])
        # Keystone's own 401 means a wrong password, and only a write can be in conflict.
        is_possible = {401: request.token, 409: request.is_write}.get(fault.answer, True)
        return fault if is_possible else Fault(503)

    return choose


def lasting(fault, start):
    """From that request on, only logins work. A conflict spares reads too. Only the first request may land."""
    numbers = itertools.count()

    def choose(request):
        if not request.token or (number := next(numbers)) < start or (fault.answer == 409 and not request.is_write):
            return None
        return Fault(fault.answer, fault.lands and number == start)

    return choose


@pytest.mark.parametrize("name", full_disk.WRITERS)
def test_a_full_disk_leaves_nothing_cut_short_and_the_next_run_converges(tmp_path, name):
    (write, before), folder, ballast = full_disk.WRITERS[name], tmp_path / "files", tmp_path / "ballast"

    def sweep():
        full_disk.lay_out(folder, before)
        write(folder)
        after = full_disk.contents(folder)
        for free_pages in itertools.count():
            full_disk.lay_out(folder, before)
            full_disk.fill(ballast, free_pages)
            try:
                write(folder)
                break
            except GpuError as error:
                assert re.fullmatch(rf"Could not write {folder}/\S+: No space left on device\.", str(error))
            left = full_disk.contents(folder)
            assert set(before) <= set(left) <= set(after)
            assert all(text in (before.get(file), after[file]) for file, text in left.items())
            ballast.unlink()
            write(folder)
            assert full_disk.contents(folder) == after
        assert free_pages > 1

    full_disk.on_small_disk(tmp_path, sweep)


def test_playbooks_quote_a_dying_nova_without_its_password(site, failed_run):
    assert failed_run.rc != 0
    assert "It logged: ValueError: invalid literal for int() with base 10: '***'" in failed_run.output
    assert "10: 'bus-secret'" in site.host("gpu1").run("cat /var/log/nova/*; journalctl --no-pager").stdout


@pytest.mark.parametrize("kind", [*JOBS, *OTHER_JOBS])
def test_a_passing_fault_at_every_request_changes_nothing(site, proxy, cloud, kind):
    job = kind(site, cloud)
    faults = [LOST, *[CONFLICT] * job.outlasts_conflicts, *PASSING]
    for mix in [[fault] for fault in faults] if IS_THOROUGH else [faults]:
        proxy.inject()
        job.reset()
        proxy.inject(each_once(*mix))
        job.run(cloud)
        assert job.state() == job.goal(), mix


def trials_for(requests, job):
    """A fault at a read leaves what a lost answer to the write before it leaves, so the short sweep has only those."""
    writes = [(start, request) for start, request in enumerate(requests) if request.is_write]
    refusals = [(*each, fault) for each, fault in zip(enumerate(requests), itertools.cycle(LASTING))]
    conflicts = [(*each, CONFLICT) for each in writes if job.outlasts_conflicts]
    if not IS_THOROUGH:
        refusals, conflicts = refusals[: len(LASTING)], conflicts[:1]
    return [*refusals, *conflicts, *((*each, LOST) for each in writes)]


@pytest.mark.parametrize("kind", [*JOBS, *OTHER_JOBS * IS_THOROUGH])
def test_a_lasting_fault_is_named_and_the_next_run_converges(site, proxy, cloud, kind):
    job = kind(site, cloud)
    job.reset()
    proxy.inject()
    job.run(cloud)
    requests = proxy.requests
    first_write = [request.is_write for request in requests].index(True)
    is_fresh = False
    for start, request, fault in trials_for(requests, job):
        proxy.inject()
        if not is_fresh:
            job.reset()
        proxy.inject(lasting(fault, start))
        # That job does without the names of projects, and so meets the fault at its next request.
        title = "Nova" if kind is ReleaseOrphan and "/projects" in request.path else TITLES[request.service]
        cause = f"Could not reach {title}" if fault.answer == "dropped" else f"{title} answered .* HTTP {fault.answer}"
        with pytest.raises(GpuError, match=cause):
            job.run(cloud)
        if not (is_fresh := start < first_write + (not fault.lands)):
            proxy.inject()
            job.run(cloud)
            assert job.state() == job.goal(), (request, fault)


def test_fences_are_not_waited_for_one_by_one_during_an_outage(site, proxy, cloud):
    job = Fence(site, cloud)
    job.reset()
    proxy.inject(lambda _: Fault(503) if sum(each.is_write for each in proxy.requests) > 1 else None)
    with pytest.raises(GpuError, match=f"{MDEV} and {PCI} may still be fenced"):
        job.run(cloud)
    assert [each.method for each in proxy.requests[-6:]] == ["PUT"] * 3 + ["GET"] * 3


def test_a_provider_in_use_is_refused_while_nova_is_down(site, proxy, cloud):
    job = Fence(site, cloud)
    job.reset()
    job.allocate(PCI, {"PGPU": 1})
    proxy.inject(lambda request: Fault(503) if request.service == "compute" else None)
    for state in ("fenced", "absent"):
        with pytest.raises(GpuError, match=f"in use by consumer {GUEST}"):
            job.set_state(cloud, state)
    assert not any(request.is_write for request in proxy.requests)


def test_a_wait_outlasts_an_outage_and_a_new_provider_its_lost_answer(site, proxy, cloud):
    job, late = Fence(site, cloud), "spare_pci_0000_d8_00_0"
    job.reset()
    outage = iter([Fault(503)] * 4)

    def choose(request):
        if "in_tree" in request.path and not (fault := next(outage, None)):
            proxy.inject()
            return job.make(late, {"VGPU": {"total": 1}})
        return fault if "in_tree" in request.path else None

    proxy.inject(choose)
    assert ensure_providers(cloud, [ProviderSpec(late, "reported", ROOT)])["pending"] == []
    proxy.inject(each_once(LOST))
    assert ensure_providers(cloud, [ProviderSpec("made", parent=ROOT)])["created"] == ["made"]
    proxy.inject()
    assert ensure_providers(cloud, [ProviderSpec(name, "absent") for name in (late, "made")])["changed"]


def test_after_silence_a_read_is_sent_again_and_a_write_is_not(proxy, cloud):
    impatient, silence = connect(proxy.settings, timeout=60).placement, iter([Fault("silent")])
    impatient.session.timeout = 4
    proxy.inject(lambda request: Fault("silent", lands=True) if request.is_write else next(silence, None))
    assert list_providers(impatient)
    with pytest.raises(GpuError, match=r"Placement did not answer.*raise api_timeout"):
        impatient.insist("PUT", "/traits/CUSTOM_SILENT")
    assert [request.method for request in proxy.requests] == ["GET", "GET", "PUT"]


@pytest.mark.parametrize("fault", [Fault(502), LOST])
def test_a_passing_fault_does_not_stop_the_login(proxy, cloud, fault):
    proxy.inject(each_once(fault))
    assert list_providers(connect(proxy.settings, timeout=60).placement)


@pytest.mark.parametrize("keystone_is_up", [True, False])
def test_a_token_that_is_revoked_midway_is_replaced(site, proxy, cloud, keystone_is_up):
    """Each service trusts a token that it has seen, so this one goes just before Placement's first look at it."""
    fresh, revoked = connect(proxy.settings, timeout=60), []

    def choose(request):
        if request.path.startswith("/resource_providers") and not revoked:
            revoked.append(request.token)
            site.cloud.identity.delete("/auth/tokens", headers={"X-Subject-Token": request.token}).raise_for_status()
        return Fault("dropped") if request.service == "identity" and not keystone_is_up else None

    proxy.inject(choose)
    if not keystone_is_up:
        with pytest.raises(GpuError, match="Could not reach Keystone"):
            resume(fresh, HOST, check_mode=False)
        proxy.inject()
    assert resume(fresh, HOST, check_mode=False) is False
    assert proxy.requests[-1].token not in revoked


def test_credentials_that_expire_midway_are_named_and_the_next_run_converges(site, proxy, cloud):
    job, end = Fence(site, cloud), datetime.now(UTC) + timedelta(seconds=8)
    job.reset()
    made = site.cloud.identity.create_application_credential(
        site.cloud.current_user_id, "brief", expires_at=f"{end:%Y-%m-%dT%H:%M:%S}"
    )
    auth = {"application_credential_id": made.id, "application_credential_secret": made.secret}
    auth["auth_url"] = proxy.settings["auth"]["auth_url"]
    proxy.inject(lambda request: time.sleep(request.is_write * max(0, end.timestamp() + 1 - time.time())))
    with pytest.raises(GpuError, match="Keystone refused the login with HTTP 401"):
        job.run(connect({**proxy.settings, "auth_type": "v3applicationcredential", "auth": auth}, timeout=60))
    job.run(cloud)
    assert job.state() == job.goal()


def test_playbooks_keep_a_servers_name_as_text(site, guest, trap):
    gpu1 = site.host("gpu1")
    refusal = play(site, "provision", profile="T4-8Q")
    assert "used by running guest 'ü$(x) <b>{{ lookup(" in refusal.output.rpartition("fatal:")[2]
    assert (len(site.gpus(guest)), gpu1.losses()) == (1, [])

    Guest(gpu1, guest.domain).replace_devices([])
    assert "guest-count-mismatch (ü$(x) <b>{{ lookup(" in play(site, "audit").output
    assert "guest-count-mismatch on gpu1: ü$(x) <b>{{ lookup(" in play(site, "repair").output
    findings = json.loads((site.folder.report / "audit.json").read_text())["findings"]
    assert any(
        FLAVOR in finding["cause"] and guest.name in finding["subject"] + finding["cause"] for finding in findings
    )
    assert "ü$(x) &lt;b&gt;{{ lookup" in (site.folder.report / "audit.html").read_text()

    if IS_THOROUGH:
        play(site, "verify")
        verdicts = json.loads((site.folder.report / "verify.json").read_text())["guests"]
        assert [(each["name"], each["flavor"]) for each in verdicts] == [(guest.name, FLAVOR)]
        play(site, "adopt")
        assert (
            f"!unsafe {json.dumps(FLAVOR, ensure_ascii=False)}" in (site.folder.report / "pools/gpu1.yml").read_text()
        )
    assert not trap.exists()


def test_playbooks_name_a_malformed_line_and_a_wrong_password_without_quoting_them(site, guest):
    ctl1 = site.host("ctl1")
    ctl1.write(NOVA_CONF, ctl1.read(NOVA_CONF) + "malformed-secret\n")
    site.folder.clouds.write_text(site.folder.clouds.read_text().replace("admin-secret", "wrong-secret"))
    run = play(site, "audit", gpu_cloud="lab")
    assert "is not of the form name = value" in run.output
    assert "Keystone refused the login with HTTP 401" in run.output
