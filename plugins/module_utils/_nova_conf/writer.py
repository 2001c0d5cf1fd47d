"""Carries out a change, or takes the last one back: edit in memory, remember, write, restart."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .._model.errors import GpuError
from .._model.nova import NovaChange, NovaHost, Service, ServiceConfig
from .._system import Runner, write_atomically
from .editor import edit, require_startable
from .host import Host, Selection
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

    def apply(self, change: NovaChange) -> dict[str, Any]:
        host, state = self._look()
        before = host.fingerprints()
        others = [reader for service, reader in host.readers.items() if service not in host.requested]
        edit([host.readers[service] for service in host.requested], others, validated(change, host.major))
        state = _with_loaded(state, host, before)
        affected = [service for service, now in host.fingerprints().items() if now != before[service]]
        if files := _file_changes(host):
            self._refuse_deployers(host)
            state = replace(state, last_change=LastChange(files, tuple(self._affected(host, s) for s in affected)))
        crashing = [s for s in affected if (unit := host.installed[s].unit) and unit.crashing]
        stale = [s for s in host.readers if self.restart_stale and host.process(s) and host.is_stale(s, state)]
        due = self._due(host, state, [*crashing, *stale])
        for service in due:
            require_startable(host.readers[service])
        if not self.check_mode:
            self._write(files, state)
            self._restart_or_restore(host, state, due)
        return self._result(host, state, files, due)

    def roll_back(self) -> dict[str, Any]:
        host, state = self._look()
        last = state.last_change
        affected = [found for found in last.affected if found.service in host.requested] if last else []
        if not last or not affected:
            return {**self._result(host, state, (), []), "nova_error": None}
        errors = [self._log(host, found.service).last_error(found.mark) for found in affected]
        before = host.fingerprints()
        for change in last.files:
            undo(host.document(change.path), change)
        state, files = _with_loaded(state, host, before), _file_changes(host)
        fallen = [found.service for found in affected if found.was_running and not _runs(host, found.service)]
        due = self._due(host, state, fallen)
        if not self.check_mode:
            self._write(files, state)
            for service in _one_for_each_unit(host, due):
                self._restart_restored(host, state, service)
            state = replace(state, last_change=None)
            save_state(self.state_file, state)
        return {**self._result(host, state, files, due), "nova_error": next(filter(None, errors), None)}

    def _look(self) -> tuple[Host, State]:
        host = Host(self.run, self.selection)
        for service in host.requested:
            if service in host.errors:
                raise GpuError(host.errors[service])
        return host, load_state(self.state_file)

    def _refuse_deployers(self, host: Host) -> None:
        for service in host.requested:
            deployer = host.installed[service].deployer
            if deployer not in (None, "packages") and service not in self.selection.files:
                raise GpuError(
                    f"{deployer} manages Nova's files on this host, and its next run would undo an edit. "
                    "Put the settings in its inputs, or name the files in config_files to edit them anyway."
                )

    def _log(self, host: Host, service: Service) -> Log:
        return log_of(self.run, host.installed[service], host.readers[service])

    def _affected(self, host: Host, service: Service) -> Affected:
        unit = host.installed[service].unit
        return Affected(service, bool(unit and (unit.running or unit.crashing)), self._log(host, service).mark())

    def _due(self, host: Host, state: State, also: Iterable[Service]) -> list[Service]:
        wanted = {*host.pending(state), *also} & set(host.requested)
        return [service for service in _RESTART_ORDER if self.restart and service in wanted]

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

    def _restart_or_restore(self, host: Host, state: State, due: Sequence[Service]) -> None:
        restorable = {found.service for found in state.last_change.affected} if state.last_change else set()
        for service in _one_for_each_unit(host, due):
            try:
                restart(self.run, service, self._log(host, service), self.timeout)
            except StartError as failure:
                if service not in restorable:
                    raise
                raise GpuError(f"{str(failure).rstrip('.')}. {self._restore()}") from failure

    def _restart_restored(self, host: Host, state: State, service: Service) -> None:
        """Once it has reported its devices, nova-compute never again starts without report_in_placement."""
        try:
            restart(self.run, service, self._log(host, service), self.timeout)
        except StartError as failure:
            if _REPORTING_WAS_ON not in str(failure):
                raise
            host, _ = self._look()
            edit([host.readers[service]], [], NovaChange(report_in_placement=True))
            self._write(_file_changes(host), state)
            restart(self.run, service, self._log(host, service), self.timeout)

    def _restore(self) -> str:
        try:
            self.roll_back()
        except GpuError as error:
            return f"Going back to its previous settings failed too: {error}"
        return "Its previous settings were restored, and it runs again."

    def _result(self, host: Host, state: State, files: Sequence[FileChange], due: list[Service]) -> dict[str, Any]:
        if due and not self.check_mode:
            host = Host(self.run, replace(self.selection, version=host.version))
        loaded = {name: settings for name, settings in state.loaded.items() if Service(name) not in due}
        nova = host.describe(replace(state, loaded=loaded))
        return {
            "changed": bool(files or due),
            "files": [file.path for file in files],
            "restarted": due,
            "nova": _with_predicted_staleness(nova, files, due) if self.check_mode else nova,
            "diff": [_diff(file) for file in files],
        }


def _file_changes(host: Host) -> tuple[FileChange, ...]:
    changes = (FileChange(document.path, document.original, document.text) for document in host.documents.values())
    return tuple(change for change in changes if change.before != change.after)


def _with_loaded(state: State, host: Host, fingerprints: dict[Service, str]) -> State:
    """Note what each process runs with, also where it is not requested: a later run may restart it."""
    loaded, now, rewrites = dict(state.loaded), host.fingerprints(), bool(_file_changes(host))
    for service, fingerprint in fingerprints.items():
        process, known = host.process(service), loaded.get(service.value)
        if rewrites and process and not (known and known.process == process):
            certain = not host.is_stale(service, state)
            if certain or fingerprint != now[service]:
                loaded[service.value] = Loaded(process, fingerprint, certain)
    return replace(state, loaded=loaded)


def _with_predicted_staleness(nova: NovaHost, files: Sequence[FileChange], due: Sequence[Service]) -> NovaHost:
    def is_stale(config: ServiceConfig) -> bool:
        # Without a unit, there is no telling which process has which settings.
        rewritten = config.unit is None and any(file.path in config.files for file in files)
        return config.service not in due and (config.stale or bool(config.running and rewritten))

    return replace(nova, services=tuple(replace(config, stale=is_stale(config)) for config in nova.services))


def _runs(host: Host, service: Service) -> bool:
    unit = host.installed[service].unit
    return bool(unit and unit.running)


def _one_for_each_unit(host: Host, services: Sequence[Service]) -> list[Service]:
    """One web server may hold both the API and Placement."""
    return list({unit.name: service for service in services if (unit := host.installed[service].unit)}.values())


def _diff(file: FileChange) -> dict[str, str]:
    def gpu_options(text: str) -> str:
        entries = filter(is_gpu_option, Document(file.path, text).entries)
        return "".join(f"[{entry.section}] {entry.name} = {entry.value}\n" for entry in entries)

    before, after = gpu_options(file.before), gpu_options(file.after)
    return {"before_header": file.path, "after_header": file.path, "before": before, "after": after}
