"""Running the report's script in a guest: from inside it, or from its hypervisor through the QEMU guest agent."""

from __future__ import annotations

import base64
import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .._host.domains import virsh_command
from .._model.errors import GpuError
from .._model.guest import Access, GuestView, plain
from .._system import Runner, wait_until
from .report import LONGEST_OUTPUT, SCRIPT, read_report

_SHELL = "/bin/sh"
_THREADS = 8
_POLL_SECONDS = 0.3
_AGENT_SECONDS = 10  # for one command; libvirt keeps other agent calls of that domain waiting meanwhile
_VIRSH_GRACE_SECONDS = 5

_BLOCKED = "The guest blocks guest-exec, as the RHEL family does by default. Use SSH."
# By words of libvirt's error. The first that fits counts.
_ADVICE = {
    "is not configured": "Its image needs the property hw_qemu_guest_agent=yes.",
    "not responding": "Start qemu-guest-agent in the guest, or wait if the guest has not booted yet.",
    "domain is not running": "The guest is paused or stopped.",
    "frozen state": "The guest's file systems are frozen, as for a snapshot. Try again after that.",
    "has been disabled": _BLOCKED,
    "is not allowed": _BLOCKED,
    "Failed to execute child process": f"The guest has no {_SHELL}. Only Linux guests can be asked.",
}


def look_inside(run: Runner, seconds: float) -> GuestView:
    return _view(Access.SSH, lambda: run([_SHELL, "-c", SCRIPT], timeout=seconds).stdout)


def ask_agents(domains: Sequence[str], uri: str, run: Runner, seconds: float) -> dict[str, GuestView]:
    def ask(domain: str) -> GuestView:
        return _view(Access.AGENT, lambda: _Agent(domain, uri, run).run_script(seconds))

    domains = list(dict.fromkeys(domains))
    with ThreadPoolExecutor(_THREADS) as pool:
        return dict(zip(domains, pool.map(ask, domains)))


def _view(access: Access, output: Callable[[], str]) -> GuestView:
    try:
        return read_report(output(), access)
    except GpuError as error:
        return GuestView(access, error=str(error).replace(SCRIPT, "..."))


class _Agent:
    """Every answer comes from the guest, so neither its shape nor its size is taken on trust."""

    def __init__(self, domain: str, uri: str, run: Runner) -> None:
        self._run = run
        self._command = [*virsh_command(), "--connect", uri, "qemu-agent-command", "--domain", domain]

    def run_script(self, seconds: float) -> str:
        pid = self._send("guest-exec", {"path": _SHELL, "arg": ["-c", SCRIPT], "capture-output": True}).get("pid")
        if not isinstance(pid, int):
            raise GpuError("The guest agent started no process.")
        status: dict[str, Any] = {}

        def exited() -> bool:
            status.update(self._send("guest-exec-status", {"pid": pid}))
            return status.get("exited") is True

        if not wait_until(exited, seconds, _POLL_SECONDS):
            raise GpuError(f"The guest did not list its GPUs within {seconds:g} s.")
        try:
            return base64.b64decode(status.get("out-data", "")).decode(errors="replace")
        except (TypeError, ValueError):
            raise GpuError("The guest agent's output is not base64.") from None

    def _send(self, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        request = json.dumps({"execute": name, "arguments": arguments})
        try:
            done = self._run(
                [*self._command, "--timeout", str(_AGENT_SECONDS), "--cmd", request],
                timeout=_AGENT_SECONDS + _VIRSH_GRACE_SECONDS,
            )
        except GpuError as error:
            raise GpuError(str(error).replace(request, name)) from error
        if done.code:
            advice = next((text for sign, text in _ADVICE.items() if sign in done.complaint), "")
            raise GpuError(f"{plain(done.complaint.removeprefix('error: ')).rstrip('.')}. {advice}".strip())
        if len(done.stdout) > 2 * LONGEST_OUTPUT:
            raise GpuError("The guest agent's answer is too long.")
        try:
            return dict(json.loads(done.stdout)["return"])
        except (LookupError, RecursionError, TypeError, ValueError):
            raise GpuError("The guest agent's answer is malformed.") from None
