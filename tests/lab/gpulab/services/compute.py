"""Puts the real libvirt driver on a simulated host: it gets the host's devices, and guests without disks."""

from __future__ import annotations

import importlib
import io
from pathlib import Path
from typing import Any

import fixtures
from nova import conf, context, service

from gpulab import control, stalls
from gpulab.services import guests, nova_fakes
from gpulab.services.libvirt import Connection

_DISK_GB = 4000


class _EmptyDisk(io.BytesIO):
    """Glance's client reads this when it uploads a snapshot."""

    def read(self, size: int | None = -1) -> bytes:
        stalls.wait_if_stalled("upload")
        return super().read(size)


def install() -> None:
    connection = Connection()
    driver, host = "nova.virt.libvirt.driver", "nova.virt.libvirt.host.Host"
    answers = {
        f"{host}.get_connection": connection,
        f"{host}.get_online_cpus": set(range(connection.host_info.cpus)),
        f"{driver}.LibvirtDriver._get_instance_disk_info_from_config": [],
        f"{driver}.LibvirtDriver._live_snapshot": None,  # It copies the disk with qemu-img.
        f"{driver}.LibvirtDriver._get_local_gb_info": {"total": _DISK_GB, "used": 0, "free": _DISK_GB},
        "nova.compute.utils.get_machine_ips": ["127.0.0.1"],
        "nova.privsep.utils.supports_direct_io": True,
        "os_brick.initiator.connector.get_connector_properties": {},  # Nova 22 has no fake of it.
    }
    for fixture in (
        *(make() for make in nova_fakes.FIXTURES),
        *(fixtures.MonkeyPatch(target, _returning(answer)) for target, answer in answers.items()),
        fixtures.MonkeyPatch(f"{driver}.LibvirtDriver._create_image", _create_folder_without_disks),
        fixtures.MonkeyPatch(f"{driver}.libvirt_utils.file_open", lambda *arguments: _EmptyDisk()),
    ):
        fixture.setUp()
    _refuse_direct_snapshots()
    guests.install()
    _listen_once_started()


def _returning(answer: object) -> Any:
    return lambda *arguments, **options: answer


def _create_folder_without_disks(
    driver: object, request: object, instance: Any, *arguments: object, **options: object
) -> tuple[bool, bool]:
    """A resize moves this folder aside, so it must exist."""
    Path(conf.CONF.instances_path, instance.uuid).mkdir(parents=True, exist_ok=True)
    return False, False


def _refuse_direct_snapshots() -> None:
    """Only Ceph takes them. The fake disks of Nova 22 claim to, and return a mock as the image's location."""
    backend = importlib.import_module("nova.virt.libvirt.imagebackend").Backend
    find = backend.by_libvirt_path

    def find_plain_disk(*arguments: object, **options: object) -> Any:
        disk = find(*arguments, **options)
        disk.direct_snapshot.side_effect = NotImplementedError
        return disk

    backend.by_libvirt_path = find_plain_disk


def _keep_full_parents(driver: Any) -> None:
    """Up to Nova 28, an mdev parent with a total of zero is passed over, so its provider keeps its inventory."""
    read = driver._get_gpu_inventories
    driver._get_gpu_inventories = lambda: {parent: each for parent, each in read().items() if each["total"]}


def _update_resources(manager: Any) -> None:
    """As when its cache of Placement has expired."""
    manager.reportclient.clear_provider_cache()
    manager.update_available_resource(context.get_admin_context())


def _listen_once_started() -> None:
    """Let tests run the periodic resource update at will. The socket also tells the lab that Nova is ready."""
    start = service.Service.start

    def start_and_listen(self: Any) -> None:
        start(self)
        control.serve(
            control.INSIDE / control.NOVA_COMPUTE,
            {
                "update_resources": lambda: _update_resources(self.manager),
                "keep_full_parents": lambda: _keep_full_parents(self.manager.driver),
            },
        )

    service.Service.start = start_and_listen
