"""Nova on this host at one moment: its services, with their files read once and shared between them."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from .._model.errors import GpuError
from .._model.nova import NovaHost, Service, ServiceConfig
from .._model.release import parse_release
from .._system import Runner
from .discovery import Installed, discover, parse_config_files, parse_service
from .ini import Document, MalformedFile, read_text
from .launch import text_or_nothing
from .lines import gpu_lines
from .merge import fingerprint
from .processes import process_identity
from .reader import Reader
from .staleness import is_stale
from .state import State
from .version import detect_version, major_of

SELECTION_ARGUMENTS = {
    "services": {"type": "list", "elements": "str", "default": [service.value for service in Service]},
    "config_files": {"type": "raw"},
    "nova_version": {"type": "str"},
}


@dataclass(frozen=True)
class Selection:
    """What both modules are told about the host."""

    services: tuple[Service, ...]
    files: Mapping[Service, tuple[str, ...]] = field(default_factory=dict)
    version: str | None = None

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> Selection:
        services = tuple(map(parse_service, arguments["services"]))
        version = str(parse_release(arguments["nova_version"])) if arguments["nova_version"] else None
        return cls(services, parse_config_files(arguments["config_files"], services), version)


class Host:
    def __init__(self, run: Runner, selection: Selection) -> None:
        self._run = run
        self.installed = {found.service: found for found in discover(run, selection.files)}
        self.requested = [service for service in self.installed if service in selection.services]
        self.version = selection.version or detect_version(run, list(self.installed.values()))
        self.major = major_of(self.version)
        self.documents: dict[str, Document] = {}  # by real path, so that a link is the file it points to
        self.readers: dict[Service, Reader] = {}
        self.errors: dict[Service, str] = {}
        self.malformed: dict[Service, str] = {}
        for service, installed in self.installed.items():
            try:
                self.readers[service] = Reader(service, self._open(installed), self.major)
            except GpuError as error:
                self.errors[service] = str(error)
                if isinstance(error, MalformedFile):
                    self.malformed[service] = error.place

    def document(self, path: str) -> Document:
        real = os.path.realpath(path)
        if real not in self.documents:
            self.documents[real] = Document(path, read_text(path))
        return self.documents[real]

    def process(self, service: Service) -> str | None:
        unit = self.installed[service].unit
        return process_identity(unit.pid) if unit else None

    def fingerprints(self) -> dict[Service, str]:
        return {service: fingerprint(reader.settings(), service) for service, reader in self.readers.items()}

    def pending(self, state: State) -> list[Service]:
        """The services that still run with other settings than their files now give them."""
        return [
            service
            for service, current in self.fingerprints().items()
            if (loaded := state.loaded.get(service.value))
            and loaded.process == self.process(service)
            and loaded.fingerprint != current
        ]

    def is_stale(self, service: Service, state: State) -> bool:
        """An edit for the sake of another service that reads the same file does not count."""
        loaded, reader = state.loaded.get(service.value), self.readers[service]
        if loaded and loaded.certain and loaded.process == self.process(service):
            return loaded.fingerprint != fingerprint(reader.settings(), service)
        return is_stale(self._run, self.installed[service], reader)

    def describe(self, state: State) -> NovaHost:
        pending = self.pending(state)
        return NovaHost(
            version=self.version,
            deployer=next((found.deployer for found in self.installed.values() if found.deployer), None),
            compute_id=self._compute_id(),
            services=tuple(self._describe(service, state, service in pending) for service in self.requested),
        )

    def _open(self, installed: Installed) -> list[Document]:
        if not installed.files:
            raise GpuError(f"Found no file that {installed.launch.program} reads. Name them in config_files.")
        return [self.document(path) for path in installed.files]

    def _describe(self, service: Service, state: State, restart_pending: bool) -> ServiceConfig:
        installed = self.installed[service]
        files, name, running = installed.files, installed.unit.name if installed.unit else None, installed.running
        if not (reader := self.readers.get(service)):
            error, malformed = self.errors[service], self.malformed.get(service)
            return ServiceConfig(service, files, unit=name, running=running, error=error, malformed=malformed)
        lines = gpu_lines(dict.fromkeys(reader.documents))
        config = ServiceConfig(service, files, reader.settings(), lines, name, running, restart_pending)
        return replace(config, rejected=reader.rejected(), stale=self.is_stale(service, state))

    def _compute_id(self) -> str | None:
        if not (reader := self.readers.get(Service.COMPUTE)):
            return None
        folders = [str(Path(document.path).parent) for document in reader.documents]
        if self.installed[Service.COMPUTE].deployer == "kolla":
            folders += [f"/var/lib/{root}/volumes/nova_compute/_data" for root in ("docker", "containers/storage")]
        folders.append(reader.general("state_path") or "/var/lib/nova")
        texts = (text_or_nothing(f"{folder}/compute_id").strip().lower() for folder in folders)
        return next((text for text in texts if re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", text)), None)
