"""Commands, waits and whole-file writes on a host. It needs no Ansible, so that a boot unit can use it too."""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Protocol

from ._model.errors import GpuError

_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Completed:
    code: int
    stdout: str
    stderr: str

    @property
    def complaint(self) -> str:
        return (self.stderr.strip() or self.stdout.strip() or f"exit code {self.code}")[-500:]


@dataclass(frozen=True)
class Container:
    engine: str
    name: str
    running: bool

    def command(self, *argv: str) -> list[str]:
        return [self.engine, "exec", "--user", "root", self.name, *argv]


class Runner(Protocol):
    def __call__(self, argv: Sequence[str], timeout: float = ...) -> Completed: ...


def find_tool(name: str, *folders: str) -> str | None:
    """The sbin folders are searched too, since a login without them is common."""
    return shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/sbin", *folders]))


def run_command(argv: Sequence[str], timeout: float = 60) -> Completed:
    """Unlike AnsibleModule.run_command it has a deadline, because GPU tools hang on a sick card."""
    try:
        process = subprocess.Popen(
            argv,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            env={**os.environ, "LC_ALL": "C.UTF-8"},
        )
    except OSError as error:
        raise GpuError(f"Could not run {argv[0]}: {error.strerror}.") from error
    try:
        stdout, stderr = process.communicate(timeout=timeout)
    except subprocess.TimeoutExpired as error:
        process.kill()  # not waited for: it may be stuck in the kernel
        raise GpuError(f"`{' '.join(argv)}` did not finish within {timeout:g} s.") from error
    return Completed(process.returncode, stdout, stderr)


def run_tool(run: Runner, name: str, *arguments: str, timeout: float = 60) -> str:
    """Its output, for a command that must succeed."""
    done = run([find_tool(name) or name, *arguments], timeout=timeout)
    if done.code:
        raise GpuError(f"`{' '.join((name, *arguments))}` failed: {done.complaint}")
    return done.stdout


def find_container(run: Runner, name: str) -> Container | None:
    """A host may have both engines, and a stopped leftover in one. None means that neither has such a container."""
    found, failures = [], []
    for engine in filter(None, map(find_tool, ("docker", "podman"))):
        try:
            answer = run([engine, "container", "inspect", "--format", "{{.State.Running}}", name])
        except GpuError as error:
            answer = Completed(1, "", str(error))
        if not answer.code and answer.stdout.strip() == "true":
            return Container(engine, name, running=True)
        if not answer.code:
            found.append(Container(engine, name, running=False))
        elif "no such" not in answer.stderr.lower().replace("no such file", ""):
            failures.append(f"{Path(engine).name} does not say whether {name} runs: {answer.complaint}")
    if failures:
        raise GpuError(failures[0])
    return next(iter(found), None)


def wait_until(condition: Callable[[], object], seconds: float, interval: float = _POLL_SECONDS) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() >= deadline:
            return False
        time.sleep(interval)
    return True


def remove_file(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise GpuError(f"Could not remove {path}: {error.strerror}.") from error


def write_atomically(path: Path, content: bytes, mode: int = 0o644) -> None:
    """A file that exists keeps its owner, mode and SELinux label. A link is followed, not replaced."""
    path = path.resolve()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as cleanup:
            draft = cleanup.enter_context(tempfile.NamedTemporaryFile(dir=path.parent, prefix=".", delete=False))
            cleanup.callback(Path(draft.name).unlink, missing_ok=True)
            if path.exists():
                os.chown(draft.name, path.stat().st_uid, path.stat().st_gid)
                shutil.copystat(path, draft.name)
            else:
                Path(draft.name).chmod(mode)
            draft.write(content)
            draft.flush()
            os.utime(draft.name)
            os.fsync(draft.fileno())
            Path(draft.name).replace(path)
    except OSError as error:
        raise GpuError(f"Could not write {path}: {error.strerror}.") from error
