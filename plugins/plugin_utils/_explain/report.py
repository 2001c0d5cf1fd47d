"""The answers as one screen of text, and as explain.json."""

from __future__ import annotations

import json
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence

from ...module_utils._model.data import to_data
from ...module_utils._model.wording import counted, some_hosts
from .._fleet.scheduling.request import Cause
from .answer import Answer

EXPLAIN_FORMAT = 1
FILE = "explain.json"

_WIDTH = 110
_MOST_GROUPS = 3
_MOST_CAUSES = 5


def as_json(answers: Sequence[Answer], taken: str) -> str:
    return json.dumps({"format": EXPLAIN_FORMAT, "taken": taken, "answers": to_data(answers)}, indent=1) + "\n"


def lines(answers: Sequence[Answer]) -> list[str]:
    """Servers with the same answer share it."""
    if not answers:
        return ["No server with a GPU is in ERROR. To ask about another, set gpu_explain_server or gpu_explain_flavor."]
    groups = defaultdict(list)
    for answer in answers:
        groups[answer.flavor, answer.action, answer.cause, answer.text].append(answer)
    largest = sorted(groups.values(), key=len, reverse=True)
    found = [line for group in largest[:_MOST_GROUPS] for line in _block(group, is_brief=len(groups) > 1)]
    if others := sum(map(len, largest[_MOST_GROUPS:])):
        found.append(f"{FILE} has the answers for {counted(others, 'more server')}.")
    return found


def _block(group: Sequence[Answer], *, is_brief: bool) -> Iterator[str]:
    answer = group[0]
    more = f" and {len(group) - 1} more" if len(group) > 1 else ""
    subject = f"Server {answer.server_name!r} ({answer.server}){more}, flavor" if answer.server else "Flavor"
    yield f"{subject} {answer.flavor!r}: {answer.cause.value}"
    if answer.fault and not is_brief:
        yield from _wrapped(f"Nova said of its {answer.action}: {answer.fault}", 2)
    yield from _wrapped(answer.text, 4)
    if answer.fix:
        yield f"  Fix: {answer.fix}"  # not wrapped, so that its commands can be pasted
    if is_brief:
        return
    if len(answer.hosts) > 1:
        yield from _hosts(answer)
    others = answer.findings[1:] if answer.cause is Cause.FINDING else answer.findings
    if names := list(dict.fromkeys(f"{each.id} on {each.host}" if each.host else each.id for each in others)):
        yield from _wrapped(f"The audit also finds {some_hosts(names)}.", 2)


def _hosts(answer: Answer) -> Iterator[str]:
    by_cause = defaultdict(list)
    for name, cause in answer.hosts.items():
        by_cause[cause].append(name)
    yield "  Hosts:"
    for cause, names in list(by_cause.items())[:_MOST_CAUSES]:
        first = f" On {names[0]}:" if len(names) > 1 else ""
        yield from _wrapped(f"{cause.value}: {some_hosts(names)}.{first} {answer.host_texts[names[0]]}", 2, indent=4)


def _wrapped(text: str, most_lines: int, indent: int = 2) -> list[str]:
    return textwrap.wrap(
        text,
        _WIDTH,
        initial_indent=" " * indent,
        subsequent_indent=" " * (indent + 2),
        max_lines=most_lines,
        break_on_hyphens=False,
    )
