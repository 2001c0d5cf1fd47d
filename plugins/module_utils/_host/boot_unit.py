"""The systemd unit that restores the saved layout, and the files around it."""

from __future__ import annotations

import contextlib
import hashlib
from dataclasses import replace
from pathlib import Path

from .._model.boot import UNIT, BootUnit
from .._model.errors import GpuError
from .._model.hardware import HostFacts
from .._system import Runner, run_tool
from . import definitions, early_binding, files, store, units

_ARCHIVE = units.ARCHIVES / "restore.pyz"
_UNIT_FILE = units.FOLDER / UNIT
_ENABLED = _UNIT_FILE.parent / "multi-user.target.wants" / UNIT
_RECORD_RULE = Path("/etc/udev/rules.d/90-gpufleet-mdevs.rules")

_UNIT_TEXT = """\
[Unit]
Description=Restore the saved GPU layout
ConditionPathExists={layout}
After=systemd-modules-load.service systemd-udev-trigger.service nvidia-vgpud.service nvidia-vgpu-mgr.service
# Only an order: these start even if a card could not be restored.
Before=libvirtd.service virtqemud.service virtnodedevd.service libvirt-guests.service
Before=nova-compute.service openstack-nova-compute.service devstack@n-cpu.service
Before=docker.service podman-restart.service kolla-nova_libvirt-container.service kolla-nova_compute-container.service
Before=edpm_nova_compute.service tripleo_nova_compute.service tripleo_nova_libvirt.service
Before=tripleo_nova_virtqemud.service tripleo_nova_virtnodedevd.service
Before=snap.openstack-hypervisor.libvirtd.service snap.openstack-hypervisor.nova-compute.service
Before=kubelet.service k3s.service k3s-agent.service rke2-server.service rke2-agent.service
# Juju's vGPU charm turns on VFs and creates mdevs in this one.
Before=systemd-mdev-workaround.service
# These keep the cards open, which stops sriov-manage and changes of MIG mode.
Before=nvidia-persistenced.service nvidia-dcgm.service dcgm.service nvsm.service nvsm-core.service
Before=dcgm-exporter.service dcgm_exporter.service nvidia-dcgm-exporter.service
Before=snap.dcgm.nv-hostengine.service snap.dcgm.dcgm-exporter.service

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart={command}
TimeoutStartSec=20min
SyslogIdentifier=gpufleet-restore

[Install]
WantedBy=multi-user.target
"""
_RECORD_TEXT = """\
# Notes each new mdev's parent and type, so that it can come back at boot if a domain names it.
ACTION=="add|bind", SUBSYSTEM=="mdev", RUN+="{command} --record"
"""


def read_boot_unit(facts: HostFacts) -> BootUnit:
    code, enabled = files.read(_ARCHIVE), _ENABLED.exists()
    wanted = {**_plain_files(facts), **early_binding.initramfs_files(facts)}
    return BootUnit(
        enabled=enabled and code is not None,
        code=hashlib.sha256(code).hexdigest() if code else None,
        outdated=bool(files.differing(wanted)) or enabled != _is_needed(facts) or files.initramfs_is_stale(),
        failures=store.load_restore_failures(),
    )


def install(facts: HostFacts, archive: bytes, run: Runner, *, check_mode: bool) -> list[str]:
    """Bring the files in line with the saved layout, and return the steps. With no card saved, all are removed."""
    needed = _is_needed(facts)
    if needed:
        units.require_plain_python()
    plain = files.differing({_ARCHIVE: files.Content(archive) if needed else None, **_plain_files(facts)})
    early = files.differing(early_binding.initramfs_files(facts))
    rebuilds, switches = bool(early) or files.initramfs_is_stale(), _ENABLED.exists() != needed
    steps = files.described({**plain, **early})
    if switches:
        steps.append(f"{'enable' if needed else 'disable'} {UNIT}")
    if rebuilds and files.initramfs_tool():
        steps.append("rebuild the initramfs")
    if check_mode:
        return steps
    if switches and not needed:
        run_tool(run, "systemctl", "disable", UNIT)
    files.put(plain)
    if _UNIT_FILE in plain:
        run_tool(run, "systemctl", "daemon-reload")
    if needed:  # before the unit is enabled, after which no later run would come here
        definitions.record_mdevs()
    if switches and needed:
        run_tool(run, "systemctl", "enable", UNIT)
    if _ENABLED.exists() != needed:
        raise GpuError(f"systemctl reported success, but {UNIT} is {'not' if needed else 'still'} enabled.")
    with files.rebuilding_initramfs(run) if rebuilds else contextlib.nullcontext():
        files.put(early)
    return steps


def uninstall(facts: HostFacts, run: Runner, *, check_mode: bool) -> list[str]:
    return install(replace(facts, saved_layout=None), b"", run, check_mode=check_mode)


def _is_needed(facts: HostFacts) -> bool:
    return bool(facts.saved_layout and facts.saved_layout.cards)


def _plain_files(facts: HostFacts) -> files.Files:
    command, needed = units.command(_ARCHIVE), _is_needed(facts)
    return {
        _UNIT_FILE: files.text(_UNIT_TEXT.format(layout=store.LAYOUT_FILE, command=command)) if needed else None,
        _RECORD_RULE: files.text(_RECORD_TEXT.format(command=command)) if needed else None,
        **early_binding.module_files(facts),
    }
