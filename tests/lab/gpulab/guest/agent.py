"""`virsh qemu-agent-command`, which libvirt's test driver lacks. Every other command goes to the real virsh."""

import argparse
import base64
import json
import os
import sys
from pathlib import Path
from typing import Any

from gpulab import control
from gpulab.errors import LabError
from gpulab.guest import machine
from gpulab.guest.real import RealGuests

_REAL_VIRSH = "/usr/bin/virsh"
_RESULTS = Path("/run/guest-exec")
_FAILED = "internal error: unable to execute QEMU agent command"
_REFUSALS = {
    "absent": "argument unsupported: QEMU guest agent is not configured",
    "stopped": "Guest agent is not responding: QEMU guest agent is not connected",
    "blocked": f"{_FAILED} 'guest-exec': Command guest-exec has been disabled",
}


def main() -> int:
    if "qemu-agent-command" not in sys.argv:
        os.execv(_REAL_VIRSH, [_REAL_VIRSH, *sys.argv[1:]])
    parser = argparse.ArgumentParser()
    parser.add_argument("command")
    for option in ("--connect", "--domain", "--timeout", "--cmd"):
        parser.add_argument(option)
    options = parser.parse_args()
    try:
        _pass_to_a_real_agent(options)
        print(json.dumps({"return": _answer(options.domain, **json.loads(options.cmd))}))
    except LabError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    finally:
        print()  # as virsh does after every command
    return 0


def _pass_to_a_real_agent(options: argparse.Namespace) -> None:
    name, _ = machine.running_domain(options.domain)
    if machine.settings_of(name).agent == "real":
        uri = RealGuests(control.INSIDE).libvirt_uri
        os.execv(_REAL_VIRSH, [uri if word == options.connect else word for word in (_REAL_VIRSH, *sys.argv[1:])])


def _answer(domain: str, execute: str, arguments: dict[str, Any]) -> object:
    name, _ = machine.running_domain(domain)
    if refusal := _REFUSALS.get(machine.settings_of(name).agent):
        raise LabError(refusal)
    if execute == "guest-exec":
        return _execute(name, arguments)
    if execute == "guest-exec-status":
        return _status(_RESULTS / f"{name}-{arguments['pid']}")
    raise LabError(f"The lab's guest agent does not imitate {execute}.")


def _execute(domain: str, arguments: dict[str, Any]) -> object:
    done = machine.run(domain, [arguments["path"], *arguments.get("arg", ())])
    result: dict[str, object] = {"exited": True, "exitcode": done.returncode}
    for name, output in {"out": done.stdout, "err": done.stderr}.items():
        if arguments.get("capture-output") and output:
            result |= {f"{name}-data": base64.b64encode(output).decode(), f"{name}-truncated": False}
    _RESULTS.mkdir(exist_ok=True)
    (_RESULTS / f"{domain}-{os.getpid()}").write_text(json.dumps([{"exited": False}, result]))
    return {"pid": os.getpid()}


def _status(file: Path) -> object:
    """A process is still running when it is first asked about, and is forgotten once its end has been told."""
    answers = json.loads(file.read_text()) if file.exists() else []
    if not answers:
        raise LabError(f"{_FAILED} 'guest-exec-status': Invalid parameter 'pid'")
    file.write_text(json.dumps(answers[1:]))
    return answers[0]
