"""What the boot unit runs: the saved layout is brought back, with no Ansible and before libvirt is up."""

from __future__ import annotations

import argparse
import contextlib
import os
from collections.abc import Sequence

from .._model.boot import RestoreFailure
from .._model.errors import GpuError
from .._model.hardware import Card, HostFacts, Libvirt, Mechanism
from .._model.layout import CardLayout, Mdev
from .._system import Runner, run_command, wait_until
from . import definitions, domains, kernel, store, sysfs
from .apply import take_step
from .guard import check_steps
from .probe import probe_with
from .restore_steps import BeyondRestoreError, restore_steps
from .steps import CreateVgpu, SetVfs, Step

_PATIENCE_VARIABLE = "GPUFLEET_RESTORE_SECONDS"
_PATIENCE_SECONDS = 120
_RETRY_SECONDS = 1


class Restore:
    def __init__(self, cards: Sequence[CardLayout], libvirt: Libvirt, run: Runner) -> None:
        self._libvirt, self._run = libvirt, run
        self._definitions = definitions.read_definitions()
        self._open = list(cards)
        self._turned_vfs_on: set[str] = set()
        self._failures = {card.address: "The restore has not finished." for card in cards}

    @property
    def failures(self) -> list[RestoreFailure]:
        return [RestoreFailure(*each) for each in self._failures.items()]

    def try_open_cards(self) -> bool:
        """Returns whether all are settled. A card counts as restored only once a new probe finds nothing to do."""
        if self._go_round() and self._open:
            self._go_round()
        return not self._open

    def _go_round(self) -> bool:
        facts, progress = probe_with(self._libvirt, self._run), False
        for saved in list(self._open):
            try:
                progress |= self._advance(facts, saved)
            except GpuError as error:
                if self._failures[saved.address] != str(error):
                    _say(f"{saved.address}: {error}")
                self._failures[saved.address] = str(error)
                if isinstance(error, BeyondRestoreError):
                    self._open.remove(saved)
        return progress

    def _advance(self, facts: HostFacts, saved: CardLayout) -> bool:
        card = facts.card(saved.address)
        steps = self._undo_typeless_vfs(facts, card, saved) if card else []
        steps = steps or restore_steps(facts, saved, self._definitions)
        for step in steps:
            self._take(step)
        if not steps:
            _say(f"{saved.address} is restored.")
            self._open.remove(saved)
            del self._failures[saved.address]
        return bool(steps)

    def _undo_typeless_vfs(self, facts: HostFacts, card: Card, saved: CardLayout) -> list[Step]:
        """VFs that came on before the driver was ready never get types. Only those of this run are made anew."""
        if not (saved.sriov and card.vfs and card.mechanism is Mechanism.NONE and card.address in self._turned_vfs_on):
            return []
        steps: list[Step] = [SetVfs(card.address, 0)]
        check_steps(facts, card, steps)
        return steps

    def _take(self, step: Step) -> None:
        _say(f"Going to {step}.")
        if isinstance(step, SetVfs):
            self._turned_vfs_on.add(step.address)
        take_step(step, self._run)
        if isinstance(step, CreateVgpu) and isinstance(step.vgpu, Mdev):
            for name, value in (pair for d in self._definitions if d.mdev == step.vgpu for pair in d.attributes):
                sysfs.write(sysfs.MDEV_DEVICES / step.vgpu.uuid / name, value)


def restore(seconds: float, run: Runner) -> list[RestoreFailure]:
    with store.locked():
        layout, libvirt = store.load_layout(), domains.read_stored_domains()
        job = Restore(layout.cards if layout else (), libvirt, run)
        store.save_restore_failures(job.failures)  # in case systemd ends this process
        wait_until(job.try_open_cards, seconds, _RETRY_SECONDS)
        store.save_restore_failures(job.failures)
        _settle_records(libvirt)
    if kernel.load_settings().unsafe_interrupts:
        kernel.set_unsafe_interrupts(True, run, check_mode=False)
    return job.failures


def _settle_records(libvirt: Libvirt) -> None:
    present = sysfs.names_in(sysfs.MDEV_DEVICES)
    named = {uuid: domain for domain in libvirt.domains for uuid in domain.mdevs}
    for uuid in sorted(named.keys() - present):
        _say(f"The {named[uuid]} names the mdev {uuid}, which is not back. It cannot start without it.")
    definitions.prune_records(keep={*named, *present})
    definitions.record_mdevs()


def _say(text: str) -> None:
    with contextlib.suppress(OSError):  # a journal that has gone must not stop the restore
        print(text, flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=f"Restores the GPUs that {store.LAYOUT_FILE} lists.")
    parser.add_argument("--record", action="store_true", help="only note the mdevs that exist, for the next boot")
    parser.add_argument(
        "--seconds",
        type=float,
        default=os.environ.get(_PATIENCE_VARIABLE, _PATIENCE_SECONDS),
        help="how long to go on trying a card that fails",
    )
    options = parser.parse_args()
    try:
        if options.record:
            definitions.record_mdevs()
            return 0
        failures = restore(options.seconds, run_command)
    except GpuError as error:
        _say(str(error))
        return 1
    for failure in failures:
        _say(f"{failure.address} is not restored: {failure.reason}")
    return int(bool(failures))
