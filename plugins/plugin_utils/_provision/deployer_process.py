"""Running a deployer on the Ansible controller, apart from the Ansible that runs this collection."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...module_utils._model.errors import GpuError
from ...module_utils._system import wait_until

_GRACE_SECONDS = 10
_LAST_BYTES = 4 * 2**20
# The form in which deployer_errors.py reads the output. Nobody else sees it.
_PLAIN_OUTPUT = {
    "ANSIBLE_STDOUT_CALLBACK": "default",
    "ANSIBLE_CALLBACK_RESULT_FORMAT": "json",
    "ANSIBLE_NOCOLOR": "1",
    "ANSIBLE_NOCOWS": "1",
}
# Its input ends when this process does, even by SIGKILL.
_WATCHDOG = ("/bin/sh", "-c", 'read _; kill -s TERM -- "-$0"')


@dataclass(frozen=True, kw_only=True)
class Ending:
    status: int | None  # None if its time ran out
    output: str  # the last part. It may hold passwords


def find_program(program: str, environment: Mapping[str, str]) -> str:
    if found := shutil.which(program, path=environment.get("PATH")):
        return found
    if os.sep in program or " " in program:
        raise GpuError(
            f"gpu_nova_deployer_program is {program}, which is no program that the Ansible controller can run. "
            "Give only its path there, and its arguments in gpu_nova_deployer_args. For sudo, name a script."
        )
    raise GpuError(
        f"{program} is not in the PATH of the Ansible controller. If it has a virtual environment of its own, "
        f"set gpu_nova_deployer_program, as in /opt/deployer/bin/{program}."
    )


def environment_for(program: str, inherited: Mapping[str, str], *, run_has_log: bool) -> dict[str, str]:
    """This run's inventory, collections, callbacks and log are not the deployer's."""
    environment = {name: value for name, value in inherited.items() if not name.lstrip("_").startswith("ANSIBLE_")}
    if os.sep in program:  # it must find the ansible-playbook of its own virtual environment
        environment["PATH"] = os.pathsep.join([str(Path(program).resolve().parent), *os.get_exec_path(inherited)])
    if run_has_log:  # an ansible.cfg that both read would put the deployer's output there
        environment["ANSIBLE_LOG_PATH"] = os.devnull
    return environment | _PLAIN_OUTPUT


def run_command(words: Sequence[str], environment: Mapping[str, str], seconds: float) -> Ending:
    """It has no input and no terminal, so a prompt fails at once. Its output goes to a file that has no name."""
    try:
        with tempfile.TemporaryFile() as output:
            process = subprocess.Popen(
                words, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
            )
            with _ended_with_this_process(process):
                status = _wait(process, seconds)
            output.seek(max(output.seek(0, os.SEEK_END) - _LAST_BYTES, 0))
            return Ending(status=status, output=output.read().decode(errors="replace"))
    except OSError as error:
        raise GpuError(f"{words[0]} could not be started: {error.strerror}.") from None


@contextlib.contextmanager
def _ended_with_this_process(process: subprocess.Popen[bytes]) -> Iterator[None]:
    """A deployer that outlived a killed run would have no deadline, and would meet the call of the next run."""
    with subprocess.Popen([*_WATCHDOG, str(process.pid)], stdin=subprocess.PIPE, start_new_session=True) as watchdog:
        yield
        watchdog.kill()


def _wait(process: subprocess.Popen[bytes], seconds: float) -> int | None:
    with contextlib.suppress(subprocess.TimeoutExpired):
        return process.wait(seconds)
    # SIGTERM comes first, because Ansible passes it on to its workers, which have groups of their own.
    os.killpg(process.pid, signal.SIGTERM)
    # The deployer is a wrapper, which ends before its Ansible has done that. So the whole group gets the time.
    if not wait_until(lambda: _group_has_ended(process), _GRACE_SECONDS):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    return None


def _group_has_ended(leader: subprocess.Popen[bytes]) -> bool:
    leader.poll()  # or it would stay in the group as a zombie
    try:
        os.killpg(leader.pid, 0)
    except ProcessLookupError:
        return True
    return False
