"""audit.html. The template only lays out what is prepared here, and escapes all of it."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import jinja2

from ..context.compute import Compute
from ..context.fleet import Fleet
from ..context.host import Host
from ..findings import ERROR, Finding, Skipped
from ..phrases import some
from .audit import Audit
from .picture import CardPicture, State, card_pictures
from .terminal import summary

_MOST_OPEN = 12  # a browser lays out only the hosts that are open


@dataclass(frozen=True)
class HostSection:
    name: str
    note: str
    is_seen: bool
    cards: list[CardPicture]
    findings: list[Finding]

    @property
    def counts(self) -> Counter[State]:
        return sum((card.counts for card in self.cards), Counter())

    @property
    def health(self) -> str:
        return self.findings[0].severity.value if self.findings else "clean" if self.is_seen else "unseen"


def page(fleet: Fleet, audit: Audit) -> str:
    by_host: dict[str | None, list[Finding]] = defaultdict(list)
    for finding in audit.findings:
        by_host[finding.host].append(finding)
    sections = [_section(host, by_host[host.name]) for host in fleet.hosts if host.record.in_run]
    sections.sort(key=lambda each: (each.health != ERROR.value, not each.findings, not each.cards, each.name))
    skipped: dict[str, list[Skipped]] = defaultdict(list)
    for each in audit.skipped:
        skipped[each.reason].append(each)
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"some": some, "spans": _spans}
    return environment.from_string(Path(__file__).with_name("page.html.j2").read_text(encoding="utf-8")).render(
        audit=audit,
        summary=summary(audit),
        health=audit.findings[0].severity.value if audit.findings else "clean",
        states=list(State),
        totals=sum((section.counts for section in sections), Counter()),
        cloud_findings=by_host[None],
        hosts=sections,
        most_open=_MOST_OPEN,
        skipped=[_skipped_row(reason, group) for reason, group in skipped.items()],
    )


def _section(host: Host, findings: list[Finding]) -> HostSection:
    record = host.record
    roles = ["compute"] * record.is_compute + ["controller"] * record.is_controller
    version = [f"Nova {record.nova.version}"] if record.nova and record.nova.version else []
    cards = card_pictures(host) if isinstance(host, Compute) and record.facts else []
    return HostSection(host.name, " · ".join(roles + version), record.error is None, cards, findings)


def _skipped_row(reason: str, group: list[Skipped]) -> tuple[str, str, str]:
    hosts = dict.fromkeys(host for each in group for host in each.hosts)
    return reason, ", ".join(each.check for each in group), some(hosts) if hosts else "the cloud"


def _spans(text: str) -> list[tuple[bool, str]]:
    """Each piece, and whether it stood between backticks."""
    return [(index % 2 == 1, piece) for index, piece in enumerate(text.split("`"))]
