"""What the timer runs: the health of the cards goes to node_exporter's folder, with no Ansible and no network."""

from __future__ import annotations

import sys

from ..._model.boot import UNIT
from ..._model.errors import GpuError
from ..._system import StuckError, publish, run_command
from .. import locks, store, units
from . import metrics, records, smi
from .reading import ask_nvidia_smi, cards_of_nvidia_smi, read_cards, read_health
from .settings import SETTINGS_FILE, MonitorSettings, load_settings


def write_metrics(settings: MonitorSettings) -> None:
    answers = _ask_unless_cards_change(settings.smi_timeout)
    try:
        layout, is_restored = store.load_layout(), _is_restored()
    except GpuError:  # the boot unit cannot read such a layout either
        layout, is_restored = None, False
    health, xids, seen = read_health(read_cards(), layout, answers)
    publish(settings.metrics_file, metrics.render(health, is_restored=is_restored).encode(errors="replace"))
    # These come last, so that a full disk does not hold up the metrics.
    records.update(xids, records.XIDS_FILE)
    records.update(seen, records.SEEN_CARDS_FILE)


def _is_restored() -> bool:
    """Without a status, the boot unit has either not run in this boot, or failed before it could write one."""
    if store.has_restore_status():
        return not store.load_restore_failures()
    return not units.has_failed(UNIT, run_command)


def _ask_unless_cards_change(seconds: int) -> dict[str, smi.Answer]:
    """nvidia-smi has the cards open while it runs, so it takes turns with whatever rebinds them or changes the driver.

    One that cannot be killed keeps its errand, and so neither another nvidia-smi nor a change is begun.
    """
    try:
        with locks.CARDS.held_if_free() as has_cards, locks.FILES.held_if_free() as has_files:
            return ask_nvidia_smi(read_cards(), locks.CARDS.run, seconds) if has_cards and has_files else {}
    except StuckError as error:
        return dict.fromkeys(cards_of_nvidia_smi(read_cards()), smi.Answer(error=str(error)))


def main() -> int:
    try:
        if not (settings := load_settings()):
            raise GpuError(f"{SETTINGS_FILE} is missing. Run the playbook `monitor`.")
        with locks.MONITOR.held_if_free() as is_alone:
            if not is_alone:
                raise GpuError("An earlier run of the monitor has not ended.")
            write_metrics(settings)
    except GpuError as error:
        sys.stderr.write(f"{error}\n")
        return 1
    return 0
