"""Real processes in the place of a deployer: what they are given, how they end, and what is quoted of them."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from unit.deployers.orders import Inputs

from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import NovaChange, NovaHost
from ansible_collections.gpufleet.compute.plugins.plugin_utils._config.host_config import HostConfig
from ansible_collections.gpufleet.compute.plugins.plugin_utils._deployers import folder
from ansible_collections.gpufleet.compute.plugins.plugin_utils._deployers.calling import CallOptions
from ansible_collections.gpufleet.compute.plugins.plugin_utils._fleet.survey import Survey
from ansible_collections.gpufleet.compute.plugins.plugin_utils._provision import deployer_process
from ansible_collections.gpufleet.compute.plugins.plugin_utils._provision.deployer_call import (
    Surroundings,
    call_deployer,
    require_callable,
    without_passwords_of,
)
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.target import DeployerError
from ansible_collections.gpufleet.compute.plugins.plugin_utils._variables.host_config import read_host_config
from gpulab import wait_for

PATH = {"PATH": os.defpath}


class StandIn:
    def __init__(self, path):
        self.folder, self.program, self.shown = path, path / "bin/kolla-ansible", []
        self.program.parent.mkdir()
        (path / "config").mkdir()

    def write(self, script):
        self.program.write_text(f"#!/bin/sh\ncd {self.folder}\n{script}\n")
        self.program.chmod(0o755)

    def call(self, script, *, arguments="", deployer="kolla", seconds=60, environment=PATH, has_log=False):
        self.write(script)
        orders = (Inputs(self.folder / "config", deployer).order(NovaChange(), name=name) for name in ("gpu1", "gpu2"))
        changes = [replace(each, destination=replace(each.destination, arguments=arguments)) for each in orders]
        options = CallOptions(program=str(self.program), seconds=seconds)
        call_deployer(changes, options, Surroundings(environment=environment, has_log=has_log), self.shown.append)

    def error_after(self, output, **options):
        (self.folder / "output").write_text(output)
        with pytest.raises(DeployerError) as raised:
            self.call("cat output; exit 2", **options)
        return raised.value

    def lines(self, name):
        return (self.folder / name).read_text().splitlines()


@pytest.fixture
def deployer(tmp_path):
    return StandIn(tmp_path)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def test_one_command_names_all_hosts_and_its_arguments_stay_text(deployer):
    deployer.call('printf "%s\\n" "$@" >words', arguments="-i '/my inventory' -e 'x=$(touch made); y' ; ~/file")

    words = deployer.lines("words")
    assert words[words.index("--limit") + 1] == "gpu1,gpu2"
    assert words[-6:] == ["-i", "/my inventory", "-e", "x=$(touch made); y", ";", str(Path.home() / "file")]
    assert not (deployer.folder / "made").exists()


def test_it_gets_neither_the_ansible_settings_of_this_run_nor_its_input(deployer):
    ours = {"ANSIBLE_CONFIG": "/ours.cfg", "ANSIBLE_INVENTORY": "/ours", "ANSIBLE_LOG_PATH": "/ours.log"}

    deployer.call("env >env; readlink /proc/$$/fd/0 >input", environment=PATH | ours | {"KEPT": "1"}, has_log=True)

    given = deployer.lines("env")
    assert not any("=/ours" in line for line in given)
    assert {"KEPT=1", "ANSIBLE_LOG_PATH=/dev/null", f"PATH={deployer.program.parent}:{os.defpath}"} <= set(given)
    assert deployer.lines("input") == ["/dev/null"]


def test_openstack_ansible_is_told_its_folder(deployer):
    deployer.call("env >env", deployer="openstack_ansible")

    assert f"OSA_CONFIG_DIR={deployer.folder}/config" in deployer.lines("env")


def test_no_other_run_can_call_or_write_inputs_meanwhile(deployer):
    deployer.call("flock --nonblock config true; echo $? >status")

    assert deployer.lines("status") == ["1"]


def test_a_run_says_that_it_waits_for_another(deployer, monkeypatch):
    monkeypatch.setattr(folder, "_SILENT_SECONDS", 0)
    notice = f"Waiting for another run, which is using {deployer.folder}/config."

    with ThreadPoolExecutor() as pool:
        with folder.Folder(f"{deployer.folder}/config").locked(show=print):
            call = pool.submit(deployer.call, "touch called")
            wait_for(lambda: notice in deployer.shown, "the notice")
            assert not (deployer.folder / "called").exists()
        call.result()

    assert (deployer.folder / "called").exists()


def test_at_the_deadline_the_whole_group_ends_even_if_it_ignores_the_request(deployer, monkeypatch):
    monkeypatch.setattr(deployer_process, "_GRACE_SECONDS", 0)

    with pytest.raises(DeployerError, match=r"did not end within 2 s.*raise gpu_nova_deployer_timeout"):
        deployer.call("trap '' TERM; sleep 600 & echo $! >child; wait", seconds=2)

    wait_for(lambda: not is_running(deployer.lines("child")[0]), "the deployer's child to end")


def test_at_the_deadline_a_child_of_the_wrapper_has_time_to_end_its_workers(deployer):
    """As Ansible must, since its workers have sessions of their own."""
    ansible = "setsid sleep 600 & worker=$!; echo $worker >worker; trap 'sleep 1; kill $worker; exit' TERM; wait"

    with pytest.raises(DeployerError, match="was stopped"):
        deployer.call(f"({ansible}) & wait", seconds=2)

    wait_for(lambda: not is_running(deployer.lines("worker")[0]), "the worker to end")


def test_the_deployer_ends_with_a_run_that_is_killed(deployer):
    deployer.write("sleep 600 & echo $! >part; mv part child; wait")
    code = f"from {deployer_process.__name__} import run_command; run_command([{str(deployer.program)!r}], {PATH}, 600)"
    with subprocess.Popen([sys.executable, "-c", code], env={"PYTHONPATH": os.pathsep.join(sys.path)}) as run:
        try:
            wait_for((deployer.folder / "child").exists, "the deployer to start")
        finally:
            run.send_signal(signal.SIGKILL)

    wait_for(lambda: not is_running(deployer.lines("child")[0]), "the deployer's child to end")


def failure(host, task="nova-cell : Restart", **result):
    return f"TASK [{task}] *****\nfatal: [{host}]: FAILED! => {json.dumps(result)}\n\n"


def test_each_host_gets_the_task_and_the_message_of_its_own_failure(deployer):
    error = deployer.error_after(
        failure("gpu1", msg="Harmless.").rstrip() + "\n...ignoring\n"
        + failure("gpu2 -> ctl1", msg="non-zero return code", stderr="Traceback\nNo space left", cmd="never shown")
        + "TASK [Copy] ***\nfailed: [gpu3] (item={'env': 'never shown'}) => {\n  \"msg\": \"No such file\"\n}\n"
    )  # fmt: skip

    lead = "kolla-ansible failed with exit status 2. The task"
    assert error.by_host == {
        "gpu2": f"{lead} `nova-cell : Restart` failed on gpu2: non-zero return code No space left.",
        "gpu3": f"{lead} `Copy` failed on gpu3: No such file.",
    }
    assert str(error) == error.by_host["gpu2"]


@pytest.mark.parametrize(
    ("output", "said"),
    [
        ("Reconfigure\n\x1b[31mERROR! the playbook could not be found\x1b[0m\nmore\n", "It said: ERROR! the playbook"),
        ("Kolla inventory /x is invalid: Path does not exist\n", "It said: Kolla inventory /x is invalid"),
        ("", "It gave no reason."),
        ("x " * 100_000, "too long to quote."),
    ],
    ids=["error", "last lines", "silence", "flood"],
)
def test_a_failure_outside_any_task_is_quoted_too(deployer, output, said):
    assert said in str(deployer.error_after(output))


SECRET = "s3cr3t"


@pytest.mark.parametrize("in_a_task", [True, False])
@pytest.mark.parametrize(
    "text",
    [
        f"rabbit://openstack:{SECRET}@10.0.0.1:5672,openstack:{SECRET}@10.0.0.2:5672//",
        f"mysql+pymysql://nova:a/{SECRET}@db/nova",
        json.dumps({"auth": {"password": f"a {SECRET}"}}),
        json.dumps(json.dumps({"password": SECRET})),
        repr({"login_password": SECRET, "db_pass": SECRET}),
        f"[line 3]: password   =   {SECRET}",
        f"memcache_secret_key:\n  {SECRET}",
        f"openstack --os-password {SECRET} server list",
        f"`mysql -u root -p{SECRET} nova` has failed",
        f"docker_registry_pw={SECRET}",
        f"CREATE USER nova IDENTIFIED BY '{SECRET}'",
        f"Authorization: Bearer {SECRET}",
        f"denied for {SECRET}Q7mZp0Lr8Xw2Kc5Vb9Nn",
        f"denied for {SECRET}-of-the-file, {SECRET}-of-nova, {SECRET}-of-the-shell and {SECRET}-of-the-arguments",
        f"{'long ' * 56}{SECRET}-of-the-file",
    ],
)
def test_no_password_is_quoted(deployer, text, in_a_task):
    (deployer.folder / "passwords.yml").write_text(f"nova_database_password: {SECRET}-of-the-file\nunset:\n")
    (deployer.folder / "config/nova.conf").write_text(f"[barbican]\npassword = {SECRET}-of-nova\n")
    message = f"Refused: {text}"

    error = deployer.error_after(
        failure("gpu1", msg=message) if in_a_task else message,
        arguments=f"-e admin_password={SECRET}-of-the-arguments",
        environment=PATH | {"KAYOBE_VAULT_PASSWORD": f"{SECRET}-of-the-shell"},
    )

    assert "Refused" in str(error)
    assert SECRET not in repr([error, error.by_host, deployer.shown])


def test_a_password_that_is_an_argument_of_its_own_is_not_shown(deployer):
    error = deployer.error_after(f"Refused: {SECRET}", arguments=f"--os-password {SECRET}")

    assert SECRET not in repr([error, deployer.shown])


def test_the_file_of_a_key_stays_in_the_command_for_a_pending_host():
    config = HostConfig(deployer_args="--key /etc/vault --private-key ~/.ssh/deploy", hides_passwords_in_args=True)

    assert without_passwords_of(config, config.deployer_args) == config.deployer_args


@pytest.mark.parametrize(("job", "may_call"), [("provision", True), ("repair", False), ("plan", False)])
def test_the_command_for_a_pending_host_has_no_password(job, may_call):
    variables = {"gpu_nova_deployer_args": f"-i all -e admin_password={SECRET}", "gpu_nova_deployer_apply": True}
    config = read_host_config(variables.get, job, is_compute=True)

    assert bool(config.call_options) == may_call
    assert without_passwords_of(config, f"Run `kolla-ansible {config.deployer_args}`.") == (
        "Run `kolla-ansible -i all -e admin_password=***`."
    )


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"deployer": None}, "gpu_nova_deployer is not set. A run can call only kolla"),
        ({"deployer": "files"}, "gpu_nova_deployer is files"),
        ({"deployer": "edpm"}, "gpu_nova_deployer is edpm"),
        ({"deployer_dir": ""}, "gpu_nova_deployer_dir is not set"),
        ({"deployer_args": "-e 'x"}, "cannot be split into arguments. No closing quotation"),
        *(({"deployer_args": each}, "has a limit") for each in ("--limit all", "--lim=all", "-lall", "-kl all")),
        ({"deployer_args": "--ask-vault-pass"}, "nobody can answer"),
        ({"call_options": CallOptions()}, "kolla-ansible is not in the PATH.*gpu_nova_deployer_program"),
        ({"call_options": CallOptions(program="/bin/sh -x")}, "is /bin/sh -x, which is no program"),
        ({"call_options": CallOptions(program="sudo kolla-ansible")}, "For sudo, name a script"),
        ({"deployer_host": "all"}, "would restart every host"),
    ],
)
def test_what_cannot_be_called_is_refused(tmp_path, fields, message):
    options = CallOptions(program="/bin/true")
    survey = Survey("gpu1", nova=NovaHost(deployer="kolla"), deployer="kolla", deployer_dir="/x", call_options=options)
    require_callable(survey, {"PATH": str(tmp_path)})

    with pytest.raises(GpuError, match=message):
        require_callable(replace(survey, **fields), {"PATH": str(tmp_path)})


def test_a_host_that_needs_no_deployer_may_have_the_variable():
    assert require_callable(Survey("gpu1", nova=NovaHost(deployer="packages"), call_options=CallOptions()), {}) is None
