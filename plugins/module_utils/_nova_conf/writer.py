"""Carries out a change, or takes the last one back: edit in memory, remember, write, restart."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .._model.errors import GpuError
from .._model.nova import OTHER_DEPLOYER, PACKAGES, NovaChange, NovaHost, Service, ServiceConfig
from .._system import Runner, write_atomically
from .editor import edit, require_startable
from .host import Host, Instance, Selection
from .ini import Document, read_text, to_bytes
from .lines import is_gpu_option
from .logs import Log, log_of
from .restart import StartError, restart
from .state import Affected, FileChange, LastChange, Loaded, State, load_state, save_state
from .undo import undo
from .validation import validated

# What a service calls comes before it.
_RESTART_ORDER = (Service.PLACEMENT, Service.CONDUCTOR, Service.SCHEDULER, Service.API, Service.COMPUTE)
_REPORTING_WAS_ON = "report_in_placement is False but it was enabled before"


@dataclass(frozen=True)
class Writer:
    run: Runner
    selection: Selection
    state_file: Path
    restart: bool = True
    timeout: float = 300
    check_mode: bool = False
    restart_stale: bool = False
    force: bool = False

    def apply(self, change: NovaChange) -> dict[str, Any]:
        host, state = self._look(), load_state(self.state_file)
        before = host.fingerprints()
        others = [reader for each, reader in host.readers.items() if each not in host.requested]
        edit([host.readers[each] for each in host.requested], others, validated(change, host.major))
        state = _with_loaded(state, host, before)
        affected = [each for each, now in host.fingerprints().items() if now != before[each]]
        if files := _file_changes(host):
            self._refuse_deployers(host)
            state = replace(state, last_change=LastChange(files, tuple(self._affected(host, e) for e in affected)))
        crashing = [each for each in affected if (unit := each.installed.unit) and unit.crashing]
        stale = [each for each in host.readers if self.restart_stale and each.process and host.is_stale(each, state)]
        due = self._due(host, state, [*crashing, *stale])
        for each in due:
            require_startable(host.readers[each])
        if not self.check_mode:
            self._write(files, state)
            self._restart_or_restore(host, state, due)
        return self._result(host, state, files, due)

    def roll_back(self) -> dict[str, Any]:
        state = load_state(self.state_file)
        last = state.last_change
        recorded = last.affected if last else ()
        host = self._look([record.unit for record in recorded if record.unit and record.was_running])
        affected = [(each, record) for record in recorded if (each := _instance_of(record, host.requested))]
        if not last or not affected:
            return {**self._result(host, state, (), []), "nova_error": None}
        errors = [self._log(host, each).last_error(record.mark) for each, record in affected]
        before = host.fingerprints()
        for change in last.files:
            undo(host.document(change.path), change)
        state, files = _with_loaded(state, host, before), _file_changes(host)
        due = self._due(host, state, [each for each, record in affected if record.was_running and not _runs(each)])
        if not self.check_mode:
            self._write(files, state)
            for each in _one_for_each_unit(due):
                self._restart_restored(host, state, each)
            state = replace(state, last_change=None)
            save_state(self.state_file, state)
        return {**self._result(host, state, files, due), "nova_error": next(filter(None, errors), None)}

    def _look(self, fallen: Sequence[str] = ()) -> Host:
        host = Host(self.run, self.selection, fallen)
        for each in host.requested:
            if each.error:
                raise GpuError(each.error)
        return host

    def _refuse_deployers(self, host: Host) -> None:
        for each in host.requested:
            deployer = each.installed.deployer
            # A file in another root cannot be replaced from here: its real path is that of the host's own file.
            if any(path.startswith("/proc/") for path in each.installed.files):
                raise GpuError("Nova runs in a container here. Give the settings to the tool that starts it.")
            if deployer not in (None, PACKAGES) and each.service not in self.selection.files and not self.force:
                raise GpuError(
                    f"{'Another tool' if deployer == OTHER_DEPLOYER else deployer} manages Nova's files on this host, "
                    "and its next run would undo an edit. "
                    "Put the settings in its inputs, or name the files in config_files to edit them anyway."
                )

    def _log(self, host: Host, instance: Instance) -> Log:
        return log_of(self.run, instance.installed, host.readers[instance])

    def _affected(self, host: Host, instance: Instance) -> Affected:
        unit, mark = instance.installed.unit, self._log(host, instance).mark()
        was_running = bool(unit and (unit.running or unit.crashing))
        return Affected(instance.service, was_running, mark, instance.installed.unit_name)

    def _due(self, host: Host, state: State, also: Iterable[Instance]) -> list[Instance]:
        wanted = {*host.pending(state), *also} if self.restart else set()
        due = (each for each in host.requested if each in wanted)
        return sorted(due, key=lambda each: _RESTART_ORDER.index(each.service))

    def _write(self, files: Sequence[FileChange], state: State) -> None:
        for file in files:
            if read_text(file.path) != file.before:
                raise GpuError(f"Something else has just changed {file.path}, so nothing was written. Run again.")
        if files:
            save_state(self.state_file, state)  # first, so that a run that is killed below can be finished
        for count, file in enumerate(files):
            try:
                write_atomically(Path(file.path), to_bytes(file.after))
            except GpuError:
                for written in files[:count]:
                    write_atomically(Path(written.path), to_bytes(written.before))
                raise

    def _restart_or_restore(self, host: Host, state: State, due: Sequence[Instance]) -> None:
        restorable = {found.service for found in state.last_change.affected} if state.last_change else set()
        for each in _one_for_each_unit(due):
            try:
                restart(self.run, each.service, self._log(host, each), self.timeout)
            except StartError as failure:
                if each.service not in restorable:
                    raise
                raise GpuError(f"{str(failure).rstrip('.')}. {self._restore()}") from failure

    def _restart_restored(self, host: Host, state: State, instance: Instance) -> None:
        """Once it has reported its devices, nova-compute never again starts without report_in_placement."""
        log = self._log(host, instance)
        try:
            restart(self.run, instance.service, log, self.timeout)
        except StartError as failure:
            if _REPORTING_WAS_ON not in str(failure):
                raise
            host = self._look([log.unit])
            readers = [host.readers[each] for each in host.requested if each.service is Service.COMPUTE]
            edit(readers, [], NovaChange(report_in_placement=True))
            self._write(_file_changes(host), state)
            restart(self.run, instance.service, log, self.timeout)

    def _restore(self) -> str:
        try:
            self.roll_back()
        except GpuError as error:
            return f"Going back to its previous settings failed too: {error}"
        return "Its previous settings were restored, and it runs again."

    def _result(self, host: Host, state: State, files: Sequence[FileChange], due: list[Instance]) -> dict[str, Any]:
        if due and not self.check_mode:
            host = Host(self.run, replace(self.selection, version=host.version))
        replaced = [each.loaded(state) for each in due]
        loaded = {name: each for name, each in state.loaded.items() if not any(each is old for old in replaced)}
        nova = host.describe(replace(state, loaded=loaded))
        return {
            "changed": bool(files or due),
            "files": [file.path for file in files],
            "restarted": list(dict.fromkeys(each.service for each in due)),
            "nova": _with_predicted_staleness(nova, files, due) if self.check_mode else nova,
            "diff": [_diff(file) for file in files],
        }


def _file_changes(host: Host) -> tuple[FileChange, ...]:
    changes = (FileChange(document.path, document.original, document.text) for document in host.documents.values())
    return tuple(change for change in changes if change.before != change.after)


def _with_loaded(state: State, host: Host, fingerprints: dict[Instance, str]) -> State:
    """Note what each process runs with, also where it is not requested: a later run may restart it."""
    loaded, now, rewrites = dict(state.loaded), host.fingerprints(), bool(_file_changes(host))
    for instance, fingerprint in fingerprints.items():
        if rewrites and (process := instance.process) and not instance.loaded(state):
            certain = not host.is_stale(instance, state)
            if certain or fingerprint != now[instance]:
                loaded[instance.name] = Loaded(process, fingerprint, certain)
    return replace(state, loaded=loaded)


def _with_predicted_staleness(nova: NovaHost, files: Sequence[FileChange], due: Sequence[Instance]) -> NovaHost:
    restarted = {(each.service, each.installed.unit_name) for each in due}

    def is_stale(config: ServiceConfig) -> bool:
        # Without a unit, there is no telling which process has which settings.
        rewritten = config.unit is None and any(file.path in config.files for file in files)
        return (config.service, config.unit) not in restarted and (config.stale or bool(config.running and rewritten))

    return replace(nova, services=tuple(replace(config, stale=is_stale(config)) for config in nova.services))


def _instance_of(record: Affected, instances: Sequence[Instance]) -> Instance | None:
    """An older state file names no unit."""
    own = [each for each in instances if each.service is record.service]
    return max(own, key=lambda each: each.installed.unit_name == record.unit, default=None)


def _runs(instance: Instance) -> bool:
    return bool(instance.installed.unit and instance.installed.unit.running)


def _one_for_each_unit(instances: Sequence[Instance]) -> list[Instance]:
    """One web server may hold both the API and Placement."""
    return list({each.installed.unit_name: each for each in instances if each.installed.unit}.values())


def _diff(file: FileChange) -> dict[str, str]:
    def gpu_options(text: str) -> str:
        entries = filter(is_gpu_option, Document(file.path, text).entries)
        return "".join(f"[{entry.section}] {entry.name} = {entry.value}\n" for entry in entries)

    before, after = gpu_options(file.before), gpu_options(file.after)
    return {"before_header": file.path, "after_header": file.path, "before": before, "after": after}
