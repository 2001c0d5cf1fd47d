"""Each release's audit of the site in 0.2.0/, once it has five guests and one quarantined card."""

import json
from datetime import date
from pathlib import Path

import pytest
from unit.released.comparison import differences

from ansible_collections.gpufleet.compute.plugins.plugin_utils._audit.report.audit import audit_of
from ansible_collections.gpufleet.compute.plugins.plugin_utils._fleet.fleet import Fleet
from ansible_collections.gpufleet.compute.plugins.plugin_utils._fleet.snapshot_file import dump_snapshot, load_snapshot
from gpulab import spec

each_release = pytest.mark.parametrize("release", sorted(Path(__file__).parent.glob("[0-9]*")), ids=lambda at: at.name)


@each_release
def test_the_snapshot_opens_whole(release):
    opened = json.loads(dump_snapshot(load_snapshot(release / "snapshot.json")))

    assert differences(json.loads((release / "snapshot.json").read_text()), opened) == []


@each_release
def test_the_snapshot_gets_the_same_verdict(release):
    then = json.loads((release / "audit.json").read_text())

    now = json.loads(audit_of(Fleet(load_snapshot(release / "snapshot.json")), [], date(2027, 1, 1)).json())

    assert then.keys() <= now.keys()
    for audit in (then, now):
        assert [(each["id"], each["severity"], each["host"], each["subject"]) for each in audit["findings"]] == [
            ("card-quarantined", "warning", "gpu1", "0000:05:00.0")
        ]
    assert differences([then["capacity"], then["flavors"]], [now["capacity"], now["flavors"]]) == []


def test_the_lab_takes_the_site_file_of_0_2_0():
    assert len(spec.parse(spec.read(Path(__file__).parent / "0.2.0/site.yml")).hosts["gpu1"].cards) == 7
