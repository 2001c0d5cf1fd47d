"""The outcomes of a run, for the terminal and as verify.json."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from ...module_utils._model.data import to_data
from ...module_utils._model.guest import GuestView
from ...module_utils._model.wording import listing
from .._text import columns, printable
from .outcome import Outcome, Verdict

VERIFY_FORMAT = 1

_RANK = {verdict: rank for rank, verdict in enumerate(Verdict)}
_LONGEST_NAME = 40


class Report:
    def __init__(self, taken: str, outcomes: Iterable[Outcome], unread_hosts: Mapping[str, str]) -> None:
        self._taken, self._unread_hosts = taken, unread_hosts
        self._outcomes = sorted(outcomes, key=lambda each: (_RANK[each.verdict], each.host or "", each.name))

    @property
    def passed(self) -> bool:
        return not self._unread_hosts and not any(each.verdict.fails for each in self._outcomes)

    @property
    def summary(self) -> str:
        counts = Counter(each.verdict.value for each in self._outcomes)
        tally = listing(f"{count} {verdict}" for verdict, count in counts.items()) if counts else "none has a GPU"
        unread = f" Hosts that could not be read: {listing(self._unread_hosts)}." if self._unread_hosts else ""
        return f"Guests: {tally}.{unread}"

    def json(self) -> str:
        document = {
            "format": VERIFY_FORMAT,
            "taken": self._taken,
            "passed": self.passed,
            "guests": self._outcomes,
            "unread_hosts": self._unread_hosts,
        }
        return json.dumps(to_data(document), indent=2) + "\n"

    def lines(self) -> list[str]:
        headings = ("GUEST", "HOST", "FLAVOR", "DEPTH", "VERDICT", "DOMAIN HOLDS", "GUEST SEES")
        table = columns(headings, map(_row, self._outcomes)) if self._outcomes else []
        details = [line for each in self._outcomes for line in _details(each)]
        details += [f"{host}: {reason}" for host, reason in self._unread_hosts.items()]
        return [printable(line) for line in (*table, *details, self.summary)]


def _row(outcome: Outcome) -> list[str]:
    cells = (outcome.name[:_LONGEST_NAME], outcome.host, outcome.flavor, outcome.depth.value, outcome.verdict.value)
    return [cell or "-" for cell in (*cells, _tally(outcome.gpus), _seen(outcome.view))]


def _seen(view: GuestView | None) -> str:
    if view is None or view.error:
        return ""
    sizes = (f" ({gpu.framebuffer_mb} MiB)" if gpu.framebuffer_mb else "" for gpu in view.gpus)
    return _tally(f"{gpu.name or gpu.pci_id}{size}" for gpu, size in zip(view.gpus, sizes, strict=True)) or "none"


def _tally(names: Iterable[str]) -> str:
    return ", ".join(f"{count} x {name}" for name, count in Counter(names).items())


def _details(outcome: Outcome) -> Iterator[str]:
    if outcome.findings or outcome.notes:
        yield f"{outcome.name}{f' ({outcome.flavor} on {outcome.host})' if outcome.flavor and outcome.host else ''}:"
    for finding in outcome.findings:
        yield f"  {finding.id}: {finding.cause}"
        yield f"    Fix: {finding.fix}"
    yield from (f"  {note}" for note in outcome.notes)
