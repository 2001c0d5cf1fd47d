"""What the modules that change cards share: probe, decide, and only then write."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from .._model.errors import GpuError
from .._model.hardware import HostFacts
from .._model.layout import CardLayout, Layout
from .._system import run_command
from . import definitions, store
from .apply import carry_out
from .domains import DEFAULT_URI
from .mig import ResetNeededError
from .probe import probe
from .reconcile import Work, layout_after

HOST_ARGUMENTS = {"libvirt_uri": {"type": "str", "default": DEFAULT_URI}}

Decide = Callable[[HostFacts], tuple[Work, Sequence[CardLayout]]]


def change_cards(module: AnsibleModule, decide: Decide) -> dict[str, Any]:
    """`decide` gives the work, and the layouts to save once it is done."""
    uri = module.params["libvirt_uri"]
    with contextlib.nullcontext() if module.check_mode else store.locked():
        facts = probe(uri, run_command)
        work, layouts = decide(facts)
        for warning in work.warnings:
            module.warn(warning)
        before = facts.saved_layout or Layout()
        steps = work.described() + [f"save {store.LAYOUT_FILE}"] * (layout_after(before, layouts) != before)
        if steps and not module.check_mode:
            stopped = carry_out(work, facts, uri, run_command)
            failures = {card: str(why) for card, why in stopped.items() if not isinstance(why, ResetNeededError)}
            for card in stopped.keys() - failures.keys():
                module.warn(str(stopped[card]))
            after = layout_after(before, (layout for layout in layouts if layout.address not in failures))
            if after != before:
                _undefine_forgotten(facts, after)
                store.save_layout(after)
            if failures:
                raise GpuError(" ".join(failures.values()))
            facts = probe(uri, run_command)
    return {**steps_result(steps), "facts": facts}


def steps_result(steps: Sequence[str]) -> dict[str, Any]:
    return {"changed": bool(steps), "steps": steps, "diff": {"prepared": "".join(f"{step}\n" for step in steps)}}


def _undefine_forgotten(facts: HostFacts, after: Layout) -> None:
    """A saved mdev that is given up while it does not exist has no step that would remove its definition."""
    before = facts.saved_layout or Layout()
    kept = {mdev.uuid for card in after.cards for mdev in card.mdevs}
    kept |= {mdev.uuid for card in facts.cards for mdev in card.mdevs}
    for mdev in (mdev for card in before.cards for mdev in card.mdevs if mdev.uuid not in kept):
        definitions.undefine(mdev, run_command)
