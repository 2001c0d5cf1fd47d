import copy
import json
import os
import random
import re
from dataclasses import replace
from datetime import date
from pathlib import Path

import pytest
from unit.audit.builders import A, mdev, passthrough
from unit.audit.cases import CASES, POOL

from ansible_collections.gpufleet.compute.plugins.module_utils._model.cloud import CloudFacts
from ansible_collections.gpufleet.compute.plugins.module_utils._model.data import from_data
from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.layout import CardLayout, Layout, Mdev, Use
from ansible_collections.gpufleet.compute.plugins.module_utils._model.quarantine import Quarantined
from ansible_collections.gpufleet.compute.plugins.plugin_utils._audit.report import terminal
from ansible_collections.gpufleet.compute.plugins.plugin_utils._audit.report.audit import audit_of
from ansible_collections.gpufleet.compute.plugins.plugin_utils._audit.report.page import page
from ansible_collections.gpufleet.compute.plugins.plugin_utils._fleet.fleet import Fleet
from ansible_collections.gpufleet.compute.plugins.plugin_utils._fleet.snapshot import HostRecord, Snapshot
from ansible_collections.gpufleet.compute.plugins.plugin_utils._fleet.snapshot_file import (
    dump_snapshot,
    load_merged,
    load_snapshot,
)

TODAY = date(2026, 1, 1)
POOLS = [POOL, {"name": "whole", "profile": "passthrough", "cards": "10de:1db4"}]
ODD_VALUES = {
    str: ["", "x", "0000:ff:00.0", "\ud800", "[" * 2000, "9" * 5000],
    int: [0, -1, 10**12, 10**400],
    bool: [True, False],
    list: [[]],
    dict: [{}],
}
WRONG_TYPES = [None, "x", 1, 1.5, float("inf"), [[]], {"x": {}}]


@pytest.mark.parametrize(
    ("spoil", "says"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda _: "", "cut short"),
        (lambda text: text.replace('"format":1', '"format":2,"hosts":7', 1), "format 2.*Upgrade gpufleet.compute"),
        (lambda text: text.replace('"dead":false', '"dead":"no"'), "damaged"),
        (lambda text: text.replace("31.1.0", "soon"), "damaged"),
        (lambda text: text.replace('"allocation_ratios":{}', '"allocation_ratios":{"VCPU":NaN}'), "damaged"),
        (lambda _: Path(__file__).with_name("samples").joinpath("audit-1.json").read_text(), "no snapshot"),
        (lambda _: "[" * 100_000, "nested more than 50 deep"),
        (lambda text: text.replace('"pools":null', f'"pools":{"[" * 60}{"]" * 60}'), "nested more than 50 deep"),
    ],
)
def test_a_bad_snapshot_is_refused(tmp_path, spoil, says):
    (tmp_path / "s.json").write_text(spoil(dump_snapshot(passthrough().snapshot())))
    with pytest.raises(GpuError, match=f"s.json.*{says}"):
        load_snapshot(tmp_path / "s.json")


def test_what_is_too_large_or_has_no_end_is_refused_unread(tmp_path):
    with (tmp_path / "large").open("wb") as sparse:
        sparse.truncate(2**30 + 1)
    os.mkfifo(tmp_path / "pipe")
    for name, says in {"large": "larger than 1 GiB", "pipe": "no file", "missing": "No such file"}.items():
        with pytest.raises(GpuError, match=says):
            load_snapshot(tmp_path / name)


@pytest.mark.parametrize(
    ("pools", "facts"),
    [
        (POOLS, {"quarantine": (Quarantined("typo", "it was dead"),)}),
        (POOLS, {"saved_layout": Layout((CardLayout(A, Use.VGPU, mdevs=(Mdev("1", "nvidia-471", "typo"),)),))}),
        (None, {"saved_layout": Layout((CardLayout("typo", Use.VGPU),))}),
    ],
)
def test_a_typo_in_a_hosts_own_files_does_not_cost_the_fleets_snapshot(tmp_path, pools, facts):
    (tmp_path / "s.json").write_text(dump_snapshot(mdev(facts=facts, record={"pools": pools}).snapshot()))
    assert audit_of(Fleet(load_snapshot(tmp_path / "s.json")), [], TODAY).capacity[0].deliverable == 4


def places_in(data):
    for key, value in data.items() if isinstance(data, dict) else enumerate(data):
        yield data, key
        yield from places_in(value) if isinstance(value, dict | list) else ()


def mutate(data, dice):
    """One value changes. Each field is as likely as any other, however many VFs have it."""
    by_field = {}
    for owner, key in places_in(data):
        by_field.setdefault(key if isinstance(key, str) else type(owner[key]), []).append((owner, key))
    owner, key = dice.choice(dice.choice(list(by_field.values())))
    if dice.random() < 0.15:
        del owner[key]
    else:
        owner[key] = dice.choice(ODD_VALUES.get(type(owner[key]), WRONG_TYPES) if dice.random() < 0.9 else WRONG_TYPES)


def test_a_changed_snapshot_is_refused_or_reported_and_never_ends_in_a_traceback(tmp_path):
    dice, refused, rounds = random.Random(1), 0, 200
    for _ in range(rounds):
        data = json.loads(dump_snapshot(dice.choice(CASES).build(True).snapshot()))
        data["hosts"][0]["pools"] = dice.choice([None, copy.deepcopy(POOLS)])  # with them, the planner runs too
        mutate(data, dice)
        (tmp_path / "s.json").write_text(json.dumps(data))
        try:
            fleet = Fleet(load_merged([tmp_path / "s.json"]))
        except GpuError:
            refused += 1
            continue
        audit = audit_of(fleet, [], TODAY)
        "".join([audit.json(), page(fleet, audit), *terminal.lines(audit)]).encode()
    assert rounds * 0.1 < refused < rounds * 0.5


def fleet_with_many_faults():
    """A host for every fourth case, under one controller."""
    parts = []
    for number, case in enumerate(CASES[::4]):
        text = dump_snapshot(case.build(True).snapshot()).replace("gpu1", f"gpu{number}")
        parts.append(from_data(Snapshot, json.loads(re.sub(r"[0-9a-f]{8}(?=-\w{4}-)", f"{number:08x}", text))))
    cloud = {key: sum((getattr(part.cloud, key) for part in parts), ()) for key in ("providers", "servers")}
    flavors = {flavor.name: flavor for part in parts for flavor in part.cloud.flavors}
    hosts = (*(part.hosts[0] for part in parts), passthrough().snapshot().hosts[1])
    return replace(parts[0], hosts=hosts, cloud=CloudFacts(**cloud, flavors=tuple(flavors.values())))


@pytest.mark.parametrize("knows_the_others", [True, False], ids=["by --limit", "by a sliced inventory"])
def test_slices_merge_into_the_report_of_one_whole_run(tmp_path, knows_the_others):
    whole, files = fleet_with_many_faults(), [tmp_path / f"{number}.json" for number in range(3)]
    for number, file in enumerate(files):
        own = whole.hosts[number :: len(files)]
        others = [HostRecord(h.name, h.is_compute, h.is_controller, False) for h in whole.hosts if h not in own]
        file.write_text(dump_snapshot(replace(whole, hosts=(*own, *others * knows_the_others))))
    expected = audit_of(Fleet(whole), [], TODAY)

    assert len({finding.id for finding in expected.findings}) > 15
    for order in (files, files[::-1]):
        assert audit_of(Fleet(load_merged(order)), [], TODAY) == expected
