"""The file in which a host keeps how far its maintenance has come."""

from __future__ import annotations

from pathlib import Path

from .._model.maintenance import PROGRESS_FORMAT, Progress
from .._system import remove_file
from . import store

PROGRESS_FILE = Path("/var/lib/gpufleet/maintenance.json")


def load_progress() -> Progress:
    effect_of_loss = "you must then start the guests that a drain has stopped yourself"
    return store.load(Progress, PROGRESS_FILE, PROGRESS_FORMAT, effect_of_loss) or Progress()


def save_progress(progress: Progress) -> None:
    if progress == Progress():
        remove_file(PROGRESS_FILE)
    else:
        store.save(progress, PROGRESS_FILE)
