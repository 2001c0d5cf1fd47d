"""A real host and its cloud as the target of a drain, a roll or a resumption."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Iterator, Sequence

from ...module_utils._cloud import bookings, pause, server_actions
from ...module_utils._cloud.connection import Cloud
from ...module_utils._model.canary import Canary
from ...module_utils._model.cloud import Server
from ...module_utils._model.data import to_data
from ...module_utils._model.hardware import HostFacts
from ...module_utils._model.maintenance import Progress
from ...modules import gpu_canary
from .._config.host_config import HostConfig
from .._config.host_options import Driver
from .._steps.target import ComputeService
from .driver_copy import DRIVER_COPY, driver_on_host
from .modules import Modules
from .run import Run

_WORK_SECONDS = 600
_MOVE_SECONDS = 3600


class AnsibleMaintenance:
    def __init__(self, modules: Modules, run: Run, config: HostConfig, probe: Callable[[], HostFacts]) -> None:
        self._modules, self._run, self._probe = modules, run, probe
        self._work_seconds = config.timeout or _WORK_SECONDS
        self._move_seconds = config.drain_timeout or _MOVE_SECONDS

    def probe(self) -> HostFacts:
        return self._probe()

    def note_progress(self, progress: Progress) -> None:
        self._modules.on_host("_progress", progress=progress)

    def check_driver(self, driver: Driver) -> None:
        with driver_on_host(self._modules, driver):
            self._modules.on_host(
                "_driver_check",
                src=None if self._modules.check_mode else DRIVER_COPY,
                version=driver.version,
                signing_key=driver.signing_key,
                signing_cert=driver.signing_cert,
            )

    def disable_service(self, service: ComputeService, reason: str) -> None:
        with self._modules.cloud() as cloud:
            changed = pause.pause(cloud, to_data(service), self._work_seconds, check_mode=False, reason=reason)
        self._modules.note({"changed": changed})

    def enable_service(self, service: ComputeService, reason: str) -> None:
        with self._modules.cloud() as cloud:
            changed = pause.resume(cloud, to_data(service), check_mode=False, reason=reason)
        self._modules.note({"changed": changed})

    def find_server(self, server_id: str) -> Server | None:
        with self._modules.cloud() as cloud:
            return server_actions.find_server(cloud.nova, server_id)

    def wait_for_servers(self, server_ids: Sequence[str]) -> None:
        with self._modules.cloud() as cloud:
            for server_id in server_ids:
                server_actions.wait_until_idle(cloud.nova, server_id, self._move_seconds)

    def migrate(self, server_id: str, service_host: str | None, *, live: bool) -> None:
        with self._changing() as cloud:
            server_actions.migrate(cloud.nova, server_id, service_host, live=live, seconds=self._move_seconds)

    def end_resize(self, server_id: str, *, confirm: bool) -> None:
        with self._changing() as cloud:
            server_actions.end_resize(cloud.nova, server_id, confirm=confirm, seconds=self._move_seconds)

    def set_power(self, server_ids: Sequence[str], *, on: bool) -> None:
        with self._changing() as cloud:
            server_actions.set_power(cloud.nova, server_ids, on=on, seconds=self._work_seconds)

    def reset_status(self, server_id: str, status: str) -> None:
        with self._changing() as cloud:
            server_actions.reset_status(cloud.nova, server_id, status, self._work_seconds)

    def allocations_of(self, server_id: str) -> bookings.Allocations:
        with self._modules.cloud() as cloud:
            return bookings.read_allocations(cloud.placement, server_id)

    def rebook(self, server_id: str, providers: Collection[str], wanted: bookings.Allocations) -> None:
        with self._changing() as cloud:
            bookings.rebook(cloud.placement, server_id, providers, wanted)

    def boot_canaries(self, canaries: Sequence[Canary]) -> Sequence[Canary]:
        booted: list[Canary] = self._modules.on_cloud(
            gpu_canary,
            canaries=[each.as_argument for each in canaries],
            image=self._run.settings["gpu_verify_canary_image"],
            timeout=self._run.settings["gpu_verify_canary_timeout"],
        )["canaries"]
        return booted

    def delete_canaries(self) -> None:
        self._modules.on_cloud(gpu_canary, state="absent", timeout=self._run.settings["gpu_verify_canary_timeout"])

    @contextlib.contextmanager
    def _changing(self) -> Iterator[Cloud]:
        self._modules.note({"changed": True})
        with self._modules.cloud() as cloud:
            yield cloud
