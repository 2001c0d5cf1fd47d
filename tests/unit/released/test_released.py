"""What was released keeps working. Each folder here stands for users' playbooks and files, and never changes."""

import json
from pathlib import Path

import pytest
from unit.released.comparison import differences
from unit.released.interface import interface_of

from ansible_collections.gpufleet.compute.plugins.module_utils._host import kernel, progress, quarantine, store
from ansible_collections.gpufleet.compute.plugins.module_utils._host.fabric import reading as fabric
from ansible_collections.gpufleet.compute.plugins.module_utils._host.health import settings as monitor
from ansible_collections.gpufleet.compute.plugins.module_utils._model.data import to_data
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.state import load_state

ROOT = Path(__file__).parents[3]
READERS = {
    "fabric.json": lambda file: to_data(fabric.load_saved()),
    "kernel.json": lambda file: to_data(kernel.load_settings()),
    "layout.json": lambda file: to_data(store.load_layout(file)),
    "maintenance.json": lambda file: to_data(progress.load_progress()),
    "monitor.json": lambda file: to_data(monitor.load_settings()),
    "nova-config.json": lambda file: {"format": 1, **to_data(load_state(file))},
    "quarantine.json": lambda file: {"format": 1, "cards": to_data(quarantine.load_quarantine())},
}
HOST_FILES = [file for file in sorted(Path(__file__).parent.glob("[0-9]*/*.json")) if file.name in READERS]
each_release = pytest.mark.parametrize("release", sorted(Path(__file__).parent.glob("[0-9]*")), ids=lambda at: at.name)


@each_release
def test_the_interface_has_only_grown(release):
    promised = set((release / "interface.txt").read_text().splitlines())

    assert {line.split()[0] for line in promised} == {"playbook", "role", "module", "finding", "lab"}
    assert promised - interface_of(ROOT) == set()


@pytest.mark.parametrize("file", HOST_FILES, ids=lambda at: f"{at.parent.name}-{at.name}")
def test_a_file_on_a_host_opens_whole(file, monkeypatch):
    monkeypatch.setattr(kernel, "SETTINGS_FILE", file)
    monkeypatch.setattr(quarantine, "QUARANTINE_FILE", file)
    monkeypatch.setattr(progress, "PROGRESS_FILE", file)
    monkeypatch.setattr(fabric, "FABRIC_FILE", file)
    monkeypatch.setattr(monitor, "SETTINGS_FILE", file)

    assert differences(json.loads(file.read_text()), READERS[file.name](file)) == []
