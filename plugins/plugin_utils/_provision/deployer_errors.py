"""The few words of a deployer's output that say why it failed. A task's result may hold any password of the cloud."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator

from ...module_utils._nova_conf.passwords import BLANK, blanked

_LONGEST_QUOTE = 300
_LONGEST_TEXT = 50_000  # that is searched for passwords
_LAST_LINES = 3

_TASK = re.compile(r"^(?:TASK|RUNNING HANDLER) \[(.*)\] \*+$", re.MULTILINE)
# The item of a loop stands between the host and the result, and is often a whole service with its passwords.
_FAILURE = re.compile(r"^(?:fatal|failed): \[([\w.-]+)[^\n]*? => (?=\{)", re.MULTILINE)
_IGNORED = "\n...ignoring"
_ERROR = re.compile(r"^[^\w\n]*error\b.*", re.IGNORECASE | re.MULTILINE)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_SECRET_FOLLOWS = re.compile(
    r"""(-(?:pass(?:wd|word)?|secret|token) |-key (?![/~.])"""  # but not the path of a key's file
    r"""|\b(?:mysql|mariadb)\S* (?:\S+ ){0,20}?-p"""
    r"""|(?:_pass|_pw|pwd)\\?['"]? ?[=:] ?|\b(?:identified by|bearer|basic) )"""
    r"""(?:'[^']*'|"[^"]*"|\S+)""",
    re.IGNORECASE,
)
# Deployers make their passwords as long runs of letters and digits.
_GENERATED = re.compile(r"[A-Za-z0-9+]{20,}")


def errors_by_host(output: str, secrets: Collection[str]) -> dict[str, str]:
    """The last failure of each host that Ansible did not ignore, by the deployer's name for the host."""
    errors = {
        host: (task, reason) for task, text in _tasks(_COLOUR.sub("", output)) for host, reason in _failures(text)
    }
    return {
        host: f"The task `{quoted(task, secrets).rstrip('.')}` failed on {host}: {quoted(reason, secrets)}"
        for host, (task, reason) in errors.items()
    }


def general_error(output: str, secrets: Collection[str]) -> str:
    """For a deployer that fails before any task, or is no Ansible."""
    output = _COLOUR.sub("", output)
    lines = _ERROR.findall(output) or [line for line in output.splitlines() if line.strip()]
    if not lines:
        return "It gave no reason."
    return f"It said: {quoted(' '.join(lines[-_LAST_LINES:]), secrets, keeps_end=True)}"


def without_secrets(text: str, secrets: Collection[str]) -> str:
    """On one line."""
    text = blanked(" ".join(text.split()), secrets)
    return _SECRET_FOLLOWS.sub(rf"\1{BLANK}", text)


def quoted(text: str, secrets: Collection[str], *, keeps_end: bool = False) -> str:
    """It is cut only after the passwords have gone, since half of one would not be recognised."""
    if len(text) > _LONGEST_TEXT:
        return "Its message is too long to quote."
    text = _GENERATED.sub(_unless_a_word, without_secrets(text, secrets)).rstrip(".")
    if len(text) <= _LONGEST_QUOTE:
        return f"{text}."
    return f"...{text[-_LONGEST_QUOTE:]}." if keeps_end else f"{text[:_LONGEST_QUOTE]}..."


def _unless_a_word(found: re.Match[str]) -> str:
    """Such as AnsibleUndefinedVariable."""
    return found[0] if re.fullmatch(r"(?:[A-Z][a-z]{2,})+", found[0]) else BLANK


def _tasks(output: str) -> Iterator[tuple[str, str]]:
    """Each name, with all that was printed for the task."""
    before, *parts = _TASK.split(output)
    yield "?", before
    yield from zip(parts[::2], parts[1::2], strict=True)


def _failures(text: str) -> Iterator[tuple[str, str]]:
    if _IGNORED in text:
        return
    for failure in _FAILURE.finditer(text):
        try:
            result, _ = json.JSONDecoder().raw_decode(text, failure.end())
        except (ValueError, RecursionError):
            result = {}
        last_complaint = str(result.get("stderr") or "").strip().splitlines()[-1:]
        reasons = [str(result.get("msg") or result.get("censored") or ""), *last_complaint]
        yield failure[1], " ".join(reasons).strip() or "It gave no reason."
