"""A server of real Nova, on the twin, whose agent is Debian's qemu-guest-agent in a real guest under real libvirt."""

import contextlib
import json
import re
import uuid

import pytest
import yaml

from ansible_collections.gpufleet.compute.plugins.module_utils._guest.entry import ask_agents
from ansible_collections.gpufleet.compute.plugins.module_utils._model.guest import Access, GuestGpu, GuestView
from ansible_collections.gpufleet.compute.plugins.module_utils._system import run_command
from gpulab import wait_for
from gpulab.folder import LIBVIRT_URI
from gpulab.guest.handle import Guest
from gpulab.vm.hardware import GUEST_A100, GUEST_RAGE

SECONDS = 600
A100, RAGE = GuestGpu(GUEST_A100, "10de:20f1", "nvidia"), GuestGpu(GUEST_RAGE, "1002:5046")
NVIDIA_SMI = "/usr/local/bin/nvidia-smi"
# The name has a byte that is not UTF-8, and a character that is.
QUERY = rf"""
Driver Version                            : 550.90.07
GPU 0000{GUEST_A100.upper()}
    Product Name                          : GRID \377 \303\251
    vGPU Software Licensed Product
        License Status                    : Licensed
    Fabric
        State                             : Completed
        Status                            : Success
    FB Memory Usage
        Total                             : 10240 MiB
"""
QUERIED = GuestView(
    Access.AGENT,
    gpus=(GuestGpu(GUEST_A100, "10de:20f1", "nvidia", "GRID ? ?", 10240, "Licensed", "Completed", "Success"), RAGE),
    driver_version="550.90.07",
)
ECHO = {"path": "/bin/sh", "arg": ["-c", r"printf 'out\377'; printf err >&2; exit 3"], "capture-output": True}


@pytest.fixture(scope="module")
def server(twin):
    server = twin.boot("both")
    assert server.status == "ACTIVE", server.fault
    yield server
    twin.delete(server)


@pytest.fixture(scope="module")
def tenant(hypervisor, server):
    with hypervisor.tenant(server.id) as machine:
        yield machine


@pytest.fixture
def nvidia_smi(tenant):
    tenant.run(f"cat >{NVIDIA_SMI} && chmod +x {NVIDIA_SMI}", stdin=f"#!/bin/sh\nprintf '{QUERY}'\n")
    yield
    tenant.run(["rm", NVIDIA_SMI])


@pytest.fixture
def await_agent(hypervisor, server):
    def wait(state):
        def is_reached():
            return f"state='{state}'" in hypervisor.virsh("dumpxml", server.id)

        wait_for(is_reached, f"the agent to be {state}", SECONDS, interval=0.5)

    return wait


@pytest.fixture
def stopped_agent(tenant, await_agent):
    tenant.run("systemctl stop qemu-guest-agent")
    await_agent("disconnected")
    yield
    tenant.run("systemctl start qemu-guest-agent")
    await_agent("connected")


@pytest.fixture
def start_agent(tenant, stopped_agent, await_agent):
    """Replaces Debian's unit with one that has other properties or arguments."""

    def start(*properties, arguments=()):
        options = [f"--property={each}" for each in properties]
        tenant.run(["systemd-run", "--collect", "--unit=other-agent", *options, "/usr/sbin/qemu-ga", *arguments])
        await_agent("connected")

    yield start
    tenant.run("systemctl stop other-agent")
    await_agent("disconnected")


@pytest.fixture
def ask(hypervisor, server):
    return lambda domain=server.id: ask_agents([domain], hypervisor.uri, run_command, SECONDS)[domain]


@pytest.fixture
def imitation(twin, server):
    return Guest(twin.host("gpu1"), server.domain)


@pytest.fixture
def assert_lab_agrees(twin, hypervisor, server, imitation):
    """Sends the same commands to a real domain and to the lab's imitation in the given state."""

    def transcript(run, uri, domain):
        def send(name, arguments):
            request = json.dumps({"execute": name, "arguments": arguments})
            return run(["virsh", "--connect", uri, "qemu-agent-command", "--domain", domain, "--cmd", request])

        started = send("guest-exec", ECHO)
        if not started.stdout.strip():
            return [started.stdout, started.stderr]
        pid = json.loads(started.stdout)["return"]
        ended = wait_for(lambda: re.search(r'.*"exited": ?true.*', send("guest-exec-status", pid).stdout), "its end")
        forgotten = send("guest-exec-status", pid)
        return [list(pid), json.loads(ended[0]), re.sub(r"\d+", "N", forgotten.stderr)]

    def compare(state, domain=server.id):
        imitation.configure(agent=state)
        imitated = transcript(lambda words: twin.host("gpu1").run(words, check=False), LIBVIRT_URI, server.id)
        assert imitated == transcript(run_command, hypervisor.uri, domain)

    return compare


def assert_sees_both_gpus(outcome, access):
    """The guest loads no driver for the ATI card."""
    assert (outcome["verdict"], outcome["depth"], outcome["view"]["access"]) == ("unusable", "guest", access)
    assert [gpu["name"] for gpu in outcome["view"]["gpus"]] == ["GRID ? ?", None]
    (finding,) = outcome["findings"]
    assert finding["cause"].endswith(f"In the guest, {GUEST_RAGE} has no driver.")
    assert "NVIDIA" not in finding["fix"]


@pytest.mark.parametrize(
    ("state", "advice"), [("absent", "needs the property hw_qemu_guest_agent=yes"), ("stopped", "has not booted yet")]
)
def test_a_guest_whose_agent_has_never_run(hypervisor, ask, assert_lab_agrees, state, advice):
    domain = str(uuid.uuid4())
    with hypervisor.empty_domain(domain, has_agent_channel=state != "absent"):
        assert advice in ask(domain).error
        assert_lab_agrees(state, domain)


@pytest.mark.usefixtures("tenant")
def test_a_guest_without_nvidia_smi_lists_its_gpus_and_none_of_its_displays(ask, assert_lab_agrees):
    assert ask() == GuestView(Access.AGENT, gpus=(A100, RAGE))
    assert_lab_agrees("running")


@pytest.mark.usefixtures("nvidia_smi")
def test_verify_enters_the_guest_through_its_agent(verify_twin, server, imitation):
    imitation.configure(agent="real")

    outcome = verify_twin(gpu_verify_agent_servers=[server.id], gpu_verify_guest_timeout=SECONDS)

    assert_sees_both_gpus(outcome, "agent")


@pytest.mark.usefixtures("nvidia_smi")
def test_verify_enters_the_guest_over_ssh(verify_twin, server, tenant, tmp_path):
    (variables,) = yaml.safe_load(tenant.folder.inventory.read_text())["gpu_compute"]["hosts"].values()
    inventory = tmp_path / "guests.json"
    inventory.write_text(json.dumps({"gpu_guests": {"hosts": {server.id: variables}}}))

    outcome = verify_twin(f"--inventory={inventory}", gpu_verify_guest_timeout=SECONDS)

    assert_sees_both_gpus(outcome, "ssh")


@pytest.mark.usefixtures("nvidia_smi")
def test_the_language_of_the_guest_changes_nothing(start_agent, ask):
    start_agent("Environment=LANG=C.UTF-8")
    assert ask() == QUERIED


@pytest.mark.usefixtures("nvidia_smi")
def test_busybox_is_enough(tenant, start_agent, ask):
    tenant.run("install -D -t /opt/busybox /usr/bin/busybox && /opt/busybox/busybox --install /opt/busybox")
    start_agent("BindPaths=/opt/busybox:/usr/bin")
    assert ask() == QUERIED


@pytest.mark.parametrize(
    ("restriction", "reason"),
    [("TemporaryFileSystem=/usr/bin", "has no /bin/sh"), ("InaccessiblePaths=/sys/bus", "cannot read its PCI bus")],
)
def test_a_confined_agent_is_no_guest_without_gpus(start_agent, ask, restriction, reason):
    start_agent(restriction)
    assert reason in ask().error


def test_guest_exec_is_blocked_as_on_rhel(start_agent, ask, assert_lab_agrees):
    start_agent(arguments=["--block-rpcs=guest-exec,guest-exec-status"])
    assert "blocks guest-exec" in ask().error
    assert_lab_agrees("blocked")


@pytest.mark.usefixtures("stopped_agent")
def test_the_agent_is_stopped(ask, assert_lab_agrees):
    assert "Start qemu-guest-agent" in ask().error
    assert_lab_agrees("stopped")


def test_an_agent_that_hangs_is_given_up_and_answers_later(tenant, ask):
    tenant.run("systemctl kill --signal=STOP qemu-guest-agent")
    hanging = ask()
    tenant.run("systemctl kill --signal=CONT qemu-guest-agent")

    assert "not responding" in hanging.error
    assert ask().gpus == (A100, RAGE)


@pytest.mark.usefixtures("tenant")
def test_a_guest_that_is_frozen_for_a_snapshot(hypervisor, server, ask):
    with contextlib.ExitStack() as cleanup:
        hypervisor.virsh("domfsfreeze", server.id)
        cleanup.callback(hypervisor.virsh, "domfsthaw", server.id)
        assert "snapshot" in ask().error


@pytest.mark.usefixtures("tenant")
def test_a_paused_guest(twin, hypervisor, server, ask, assert_lab_agrees):
    with contextlib.ExitStack() as cleanup:
        twin.pause(server)
        cleanup.callback(twin.unpause, server)
        hypervisor.virsh("suspend", server.id)
        cleanup.callback(hypervisor.virsh, "resume", server.id)
        assert "paused or stopped" in ask().error
        assert_lab_agrees("running")
