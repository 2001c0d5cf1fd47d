"""What Nova makes of the files that a deployer has rendered, by its own options and parsers."""

import json
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from nova.conf import base, compute, devices, libvirt, netconf, paths, pci, quota, scheduler
from nova.pci import request, whitelist
from nova.virt.libvirt import driver
from oslo_config import cfg


@dataclass(frozen=True)
class NovaSettings:
    device_specs: list[dict]
    aliases: dict[str, list[dict]]
    mdev_types: dict[str, list[str]]  # the addresses of each enabled type
    conf: cfg.ConfigOpts  # as in `conf.pci.report_in_placement` or `conf["mdev_nvidia-233"].mdev_class`


def nova_reads(*texts):
    """The texts of one service's files, in Nova's order. Raises what Nova would raise as it starts."""
    conf = _load(texts)
    whitelist.Whitelist(conf.pci.device_spec)
    lines = map(json.loads, conf.pci.device_spec)
    specs = [spec for line in lines for spec in (line if isinstance(line, list) else [line])]
    return NovaSettings(specs, _aliases(conf), _mdev_types(conf), conf)


def _load(texts):
    conf = cfg.ConfigOpts()
    for module in (base, compute, devices, libvirt, netconf, paths, pci, quota, scheduler):
        module.register_opts(conf)
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{number}.conf") for number in range(len(texts))]
        for path, text in zip(files, texts, strict=True):
            path.write_text(text)
        conf([f"--config-file={path}" for path in files], default_config_dirs=[], use_env=False)
    devices.register_dynamic_opts(conf)
    return conf


def _aliases(conf):
    with mock.patch.object(request, "CONF", conf):
        without_cache = request.get_alias_from_config.__wrapped__
        return {name: specs for name, (_numa_policy, specs) in without_cache().items()}


def _mdev_types(conf):
    libvirt = object.__new__(driver.LibvirtDriver)  # its constructor wants a hypervisor
    libvirt.pgpu_type_default, libvirt.mdev_classes = None, set()
    libvirt.pgpu_type_mapping, libvirt.mdev_class_mapping, libvirt.mdev_type_max_mapping = {}, {}, {}
    with mock.patch.object(driver, "CONF", conf):
        enabled = libvirt._get_supported_vgpu_types()
    addresses = defaultdict(list)
    for address, name in libvirt.pgpu_type_mapping.items():
        addresses[name].append(address)
    return {name: addresses[name] for name in enabled}
