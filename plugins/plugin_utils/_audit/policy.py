"""Which findings fail a run: gpu_audit_fail_on and gpu_audit_ignore."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date

from ...module_utils._model.address import is_address, parse_address
from ...module_utils._model.errors import GpuError
from ...module_utils._model.wording import suggest
from .._config.slips import likely_slip
from .catalogue import CATALOGUE
from .findings import ERROR, WARNING, Finding, Severity

_FAIL_ON = {"error": (ERROR,), "warning": (ERROR, WARNING), "never": ()}
_REQUIRED_KEYS = ("id", "subject", "reason")
_KEYS = (*_REQUIRED_KEYS, "host", "until")


@dataclass(frozen=True)
class Acceptance:
    id: str
    subject: str
    reason: str
    host: str | None = None
    until: date | None = None  # its last day

    def covers(self, finding: Finding) -> bool:
        """Where a subject lists several things, naming one of them is enough."""
        if self.id != finding.id or self.host not in (None, finding.host):
            return False
        return _spelling(self.subject) in map(_spelling, (finding.subject, *finding.devices))

    def as_typed(self) -> dict[str, str | None]:
        """An entry of gpu_audit_ignore, in one spelling."""
        until = self.until.isoformat() if self.until else None
        subject, reason = _spelling(self.subject), self.reason.strip()
        return {"id": self.id, "subject": subject, "reason": reason, "host": self.host, "until": until}

    def has_lapsed(self, today: date) -> bool:
        return self.until is not None and self.until < today


def _spelling(subject: str) -> str:
    return parse_address(subject) if is_address(subject) else subject.strip()


def parse_fail_on(typed: str) -> tuple[Severity, ...]:
    if (level := typed.strip().lower()) not in _FAIL_ON:
        raise GpuError(f"gpu_audit_fail_on is {typed!r}. Use error, warning or never.")
    return _FAIL_ON[level]


def parse_acceptances(entries: Iterable[object]) -> list[Acceptance]:
    return [_parse_entry(entry, f"Entry {number} of gpu_audit_ignore") for number, entry in enumerate(entries, 1)]


def _parse_entry(entry: object, where: str) -> Acceptance:
    if not isinstance(entry, Mapping):
        raise GpuError(
            f"{where} must be a mapping, such as {{id: card-dead, subject: '0000:41:00.0', reason: Ordered}}."
        )
    for key, value in entry.items():
        if key not in _KEYS:
            advice = likely_slip(entry, key, _KEYS) if value is None else None
            raise GpuError(f"{where} has the key {key!r}. {advice or suggest(str(key), _KEYS)}")
        if isinstance(value, (list, Mapping)):
            raise GpuError(f"{where} has {key}: {value}. Give one value, and write an entry for each.")
    for key in _REQUIRED_KEYS:
        if entry.get(key) in (None, ""):
            raise GpuError(f"{where} has no {key}. It needs id, subject and reason.")
    if (finding_id := str(entry["id"]).strip().lower().replace("_", "-")) not in CATALOGUE:
        raise GpuError(f"{where} has the id {str(entry['id'])!r}. {suggest(finding_id, CATALOGUE)}")
    if isinstance(entry["subject"], float):
        raise GpuError(f"{where} has a subject that YAML read as the number {entry['subject']}. Quote it.")
    try:
        until = date.fromisoformat(str(entry["until"]).strip()[:10]) if entry.get("until") else None
    except ValueError:
        raise GpuError(f"{where} has until: {entry['until']}. Give a date such as 2030-12-31.") from None
    host = str(entry["host"]).strip() if entry.get("host") else None
    return Acceptance(finding_id, str(entry["subject"]), str(entry["reason"]), host, until)
