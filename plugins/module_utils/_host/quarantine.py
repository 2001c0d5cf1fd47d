"""The host's list of quarantined cards."""

from __future__ import annotations

from pathlib import Path

from .._model.quarantine import QUARANTINE_FORMAT, Quarantined, QuarantineFile
from .._system import remove_file
from .store import check_addresses, load, save

QUARANTINE_FILE = Path("/etc/gpufleet/quarantine.json")


def load_quarantine() -> tuple[Quarantined, ...]:
    stored = load(QuarantineFile, QUARANTINE_FILE, QUARANTINE_FORMAT, "its cards then count as healthy", _check)
    return stored.cards if stored else ()


def _check(stored: QuarantineFile) -> None:
    check_addresses(*(card.address for card in stored.cards))


def save_quarantine(cards: tuple[Quarantined, ...]) -> None:
    if cards:
        save(QuarantineFile(cards), QUARANTINE_FILE)
    else:
        remove_file(QUARANTINE_FILE)
