"""Finding libvirt's domains: through its binding, through virsh, or in its files."""

from __future__ import annotations

import contextlib
import importlib.util
import json
import queue
import re
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from .. import _kolla as kolla
from .._model.errors import GpuError
from .._model.hardware import Domain, Libvirt, LibvirtState
from .._system import Container, Runner, find_container, find_tool, run_command
from . import files
from .domain_xml import MOST_XML, parse_domains
from .libvirt_pod import LibvirtPod, find_libvirt_pod

DEFAULT_URI = "qemu:///system"

_SNAP_VIRSH = Path("/snap/bin/openstack-hypervisor.virsh")
_SNAP_DOMAINS = Path("/var/snap/openstack-hypervisor/common/etc/libvirt/qemu")
_TRACES = (Path("/etc/libvirt/qemu"), Path("/run/libvirt"), _SNAP_DOMAINS)
_STORES = (
    Path("/etc/libvirt/qemu"),
    Path("/var/lib/docker/volumes/nova_libvirt_qemu/_data"),
    Path("/var/lib/containers/storage/volumes/nova_libvirt_qemu/_data"),
    _SNAP_DOMAINS,
)
_DOCKER_SETTINGS = Path("/etc/docker/daemon.json")
_ANSWER_SECONDS = 60
_VIRSH_ATTEMPTS = 3


class _Answer(NamedTuple):
    hostname: str
    documents: str  # the XML of all domains
    version: str | None
    qemu_version: str | None


def read_libvirt(uri: str, run: Runner) -> Libvirt:
    try:
        answer = _ask(uri, run)
        if answer is None:
            return Libvirt(LibvirtState.ABSENT)
        return Libvirt(
            LibvirtState.ANSWERED,
            hostname=answer.hostname,
            domains=parse_domains(answer.documents),
            version=answer.version,
            qemu_version=answer.qemu_version,
        )
    except GpuError as error:
        return Libvirt(LibvirtState.UNREACHABLE, error=str(error))


def read_stored_domains() -> Libvirt:
    """From libvirt's files. At boot, asking it would start it, and it waits for the one who asks."""
    stores = [folder for folder in dict.fromkeys((*_STORES, *_moved_docker_store())) if folder.is_dir()]
    if not stores:
        return Libvirt(LibvirtState.UNREACHABLE, error="its domains are in none of the known folders")
    found: list[Domain] = []
    unreadable = []
    for path in (path for folder in stores for path in sorted(folder.glob("*.xml"))):
        try:
            found += _stored_domain(path)
        except (OSError, GpuError):  # libvirt passes over it too, but it may be mended, and then needs its devices
            unreadable.append(path.name)
    if unreadable:
        return Libvirt(LibvirtState.UNREACHABLE, error=f"{unreadable[0]!r} cannot be read", domains=tuple(found))
    return Libvirt(LibvirtState.ANSWERED, domains=tuple(found))


def _stored_domain(path: Path) -> tuple[Domain, ...]:
    text = files.read_whole(path, MOST_XML).decode(errors="replace")
    found = parse_domains(re.sub(r"\A\s*<\?xml[^>]*>", "", text))
    if not found:
        raise GpuError(f"{path} is empty.")
    return found


def _moved_docker_store() -> list[Path]:
    with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError):
        return [Path(json.loads(files.read_text(_DOCKER_SETTINGS))["data-root"], "volumes/nova_libvirt_qemu/_data")]
    return []


def virsh_command(run: Runner = run_command) -> list[str]:
    return _virsh_in_container(run) or [find_tool("virsh") or "virsh"]


def _virsh_in_container(run: Runner) -> list[str] | None:
    """Sunbeam's libvirt has its socket in the snap's folder, where only the snap's own virsh looks for it."""
    if container := libvirt_container(run):
        return container.command("virsh")
    return [str(_SNAP_VIRSH)] if _SNAP_VIRSH.exists() else None


def libvirt_container(run: Runner) -> Container | LibvirtPod | None:
    """Kolla leaves its folder behind where libvirt has moved to the host, so only the container is proof."""
    container = find_container(run, "nova_libvirt") if kolla.has_traces("nova-libvirt") else None
    if container and not container.running:  # a libvirt on the host would know nothing of its guests
        raise GpuError("the container nova_libvirt is stopped")
    return container or find_libvirt_pod()


def _ask(uri: str, run: Runner) -> _Answer | None:
    if contained := _virsh_in_container(run):
        return _ask_virsh(contained, uri, run)
    if importlib.util.find_spec("libvirt"):
        return _ask_binding_in_time(uri)
    if virsh := find_tool("virsh"):
        return _ask_virsh([virsh], uri, run)
    if kolla.has_default_folder("nova-libvirt") or any(trace.exists() for trace in _TRACES):
        raise GpuError("libvirt has left its folders, but the host has neither libvirt-python, virsh nor a libvirt pod")
    return None


def _ask_binding_in_time(uri: str) -> _Answer:
    """The binding has no timeout, and a wedged daemon never answers."""
    outcome: queue.Queue[_Answer | Exception] = queue.Queue()

    def ask() -> None:
        try:
            outcome.put(_ask_binding(uri))
        except Exception as error:  # whatever this thread does not hand over would pass for a hang
            outcome.put(error)

    threading.Thread(target=ask, daemon=True).start()
    try:
        answer = outcome.get(timeout=_ANSWER_SECONDS)
    except queue.Empty:
        raise GpuError(f"{uri} did not answer within {_ANSWER_SECONDS} s") from None
    if isinstance(answer, Exception):
        raise GpuError(str(answer))
    return answer


def _ask_binding(uri: str) -> _Answer:
    import libvirt

    libvirt.registerErrorHandler(lambda *_: None, None)  # or it prints each error too
    documents: list[str] = []
    with contextlib.closing(libvirt.openReadOnly(uri)) as connection:
        for domain in connection.listAllDomains():
            try:
                documents += [domain.XMLDesc(0), domain.XMLDesc(libvirt.VIR_DOMAIN_XML_INACTIVE)]
            except libvirt.libvirtError as error:
                if error.get_error_code() != libvirt.VIR_ERR_NO_DOMAIN:
                    raise
        qemu = None
        with contextlib.suppress(libvirt.libvirtError):  # QEMU is not installed yet
            qemu = _dotted(connection.getVersion()) if connection.getType() == "QEMU" else None
        return _Answer(connection.getHostname(), "".join(documents), _dotted(connection.getLibVersion()), qemu)


def _dotted(number: int) -> str:
    return f"{number // 1_000_000}.{number // 1000 % 1000}.{number % 1000}"


def _ask_virsh(virsh: Sequence[str], uri: str, run: Runner) -> _Answer:
    command = [*virsh, "--quiet", "--readonly", "--connect", uri]
    for _ in range(_VIRSH_ATTEMPTS):
        listed = run([*command, "version --daemon; hostname; list --all --uuid"], timeout=_ANSWER_SECONDS)
        names = [line.strip() for line in listed.stdout.splitlines() if len(line.split()) == 1]
        if listed.code or not names:
            raise GpuError(listed.complaint)
        hostname, *uuids = names
        script = "; ".join(f"dumpxml {uuid}; dumpxml --inactive {uuid}" for uuid in uuids)
        dumped = run([*command, script or "echo"], timeout=_ANSWER_SECONDS)
        # It falls short when a domain is deleted between the two calls.
        if dumped.stdout.count("\n</domain>") == 2 * len(uuids):
            versions = (_version(listed.stdout, label) for label in ("against daemon:", "hypervisor: QEMU"))
            return _Answer(hostname, dumped.stdout, *versions)
    raise GpuError(dumped.complaint)


def _version(output: str, label: str) -> str | None:
    match = re.search(rf"(?m)^Running {label} (\d{{1,4}}\.\d{{1,4}}\.\d{{1,4}})$", output)
    return match[1] if match else None
