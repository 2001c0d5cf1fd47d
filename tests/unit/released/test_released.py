"""What was released keeps working. Each folder here stands for users' playbooks and files, and never changes."""

import json
from pathlib import Path

import pytest
from unit.released.comparison import differences
from unit.released.interface import interface_of

from ansible_collections.gpufleet.compute.plugins.module_utils._host import kernel, quarantine, store
from ansible_collections.gpufleet.compute.plugins.module_utils._model.data import to_data
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.state import load_state

ROOT = Path(__file__).parents[3]
each_release = pytest.mark.parametrize("release", sorted(Path(__file__).parent.glob("[0-9]*")), ids=lambda at: at.name)


@each_release
def test_the_interface_has_only_grown(release):
    promised = set((release / "interface.txt").read_text().splitlines())

    assert {line.split()[0] for line in promised} == {"playbook", "role", "module", "finding", "lab"}
    assert promised - interface_of(ROOT) == set()


@each_release
def test_the_files_on_a_host_open_whole(release, monkeypatch):
    monkeypatch.setattr(kernel, "SETTINGS_FILE", release / "kernel.json")
    monkeypatch.setattr(quarantine, "QUARANTINE_FILE", release / "quarantine.json")
    opened = {
        "layout.json": to_data(store.load_layout(release / "layout.json")),
        "kernel.json": to_data(kernel.load_settings()),
        "quarantine.json": {"format": 1, "cards": to_data(quarantine.load_quarantine())},
        "nova-config.json": {"format": 1, **to_data(load_state(release / "nova-config.json"))},
    }

    for name, now in opened.items():
        then = json.loads((release / name).read_text())
        assert differences(then, now) == []
