"""What the host does with its network interfaces. Whatever cannot be read counts as a use."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from .. import _kolla as kolla
from .._model.bounds import load_json
from .._model.errors import GpuError
from .._system import MIB, Runner, find_tool
from . import files, sysfs
from .sysfs import PCI_DEVICES

_ETC = Path("/etc")
_NETWORK_SETTINGS = (
    "netplan/*.yaml",
    "network/interfaces",
    "network/interfaces.d/*",
    "NetworkManager/system-connections/*",
    "systemd/network/*.network",
    "sysconfig/network-scripts/ifcfg-*",
    "sysconfig/network/ifcfg-*",
    "os-net-config/config.*",
    "openvswitch/conf.db",
)
_LARGEST_SETTINGS = 64 * MIB
# The kernel gives these to every interface that is up.
_AUTOMATIC_ROUTES = ("fe80::/64", "ff00::/8")
_OWN_ADDRESS_ROUTES = ("local", "broadcast", "anycast", "multicast")


class Network:
    """It asks `ip` and reads the settings once, and only when there is an interface to judge."""

    def __init__(self, run: Runner) -> None:
        self._run = run

    def uses_of(self, address: str) -> Iterator[str]:
        """Why a function must stay with the host."""
        for folder in _interface_folders(address):
            name, entries = folder.name, sysfs.names_in(folder)
            if not entries:
                yield f"{folder} cannot be read"
            master = sysfs.link_name(folder / "master")
            if master:
                yield f"{name} is a port of {'Open vSwitch' if master == 'ovs-system' else master}"
            uppers = (entry.removeprefix("upper_") for entry in entries if entry.startswith("upper_"))
            yield from (f"{name} carries the interface {upper}" for upper in uppers if upper != master)
            yield from (f"{name} {use}" for use in self._ip_uses(name))
            yield from (f"{path} gives {name} to Neutron" for path in _naming([name], self._neutron_settings))

    def settings_naming(self, address: str) -> list[str]:
        """The files that set a function up. At boot they are all that shows its use, since the network is not up."""
        folders = _interface_folders(address)
        hardware_addresses = filter(None, (sysfs.read(folder / "address") for folder in folders))
        return _naming([address, *(folder.name for folder in folders), *hardware_addresses], self._settings)

    def _ip_uses(self, name: str) -> list[str]:
        uses = self._uses_by_interface
        if isinstance(uses, GpuError):
            return [f"may have addresses or routes, which could not be read ({uses})"]
        return uses.get(name, ["was renamed or removed while the host was read"])[:1]

    @cached_property
    def _uses_by_interface(self) -> dict[str, list[str]] | GpuError:
        try:
            return parse_uses(self._ask_ip("address", "show"), self._ask_ip("route", "show", "table", "all"))
        except GpuError as error:
            return error

    def _ask_ip(self, *words: str) -> str:
        done = self._run([find_tool("ip") or "ip", "-json", *words])
        if done.code:
            raise GpuError(f"`ip {words[0]}` failed: {done.complaint}")
        return done.stdout

    @cached_property
    def _settings(self) -> dict[Path, str | None]:
        return _read_settings(path for pattern in _NETWORK_SETTINGS for path in _ETC.glob(pattern))

    @cached_property
    def _neutron_settings(self) -> dict[Path, str | None]:
        folders = (_ETC / "neutron/plugins/ml2", kolla.settings_folder(self._run, "neutron-sriov-agent"))
        return _read_settings(path for folder in folders for path in folder.glob("sriov_agent.ini"))


def interfaces_of(address: str) -> tuple[str, ...]:
    return tuple(folder.name for folder in _interface_folders(address))


def _interface_folders(address: str) -> list[Path]:
    """With IPoIB's child interfaces and a switchdev NIC's representors."""
    net = PCI_DEVICES / address / "net"
    return [net / name for name in sysfs.names_in(net)]


def parse_uses(addresses: str, routes: str) -> dict[str, list[str]]:
    """For every interface in the output of `ip -json address` and `ip -json route`."""
    try:
        interfaces = [each for each in load_json(addresses) if each]
        routed = _destinations_by_interface(load_json(routes))
        return {
            each["ifname"]: [
                *(f"has the address {own['local']}" for own in each.get("addr_info", ()) if not _is_automatic(own)),
                *(f"carries the route to {destination}" for destination in routed[each["ifname"]][:1]),
            ]
            for each in interfaces
        }
    except (ValueError, TypeError, KeyError, AttributeError):
        raise GpuError("`ip -json` printed something unexpected") from None


def _is_automatic(address: dict[str, Any]) -> bool:
    return bool(address["family"] == "inet6" and address.get("scope") == "link")


def _destinations_by_interface(routes: Iterable[dict[str, Any]]) -> dict[str, list[str]]:
    """Under unnumbered BGP an uplink has no address, and shows only as a next hop."""
    found = defaultdict(list)
    for route in routes:
        if route["dst"] not in _AUTOMATIC_ROUTES and route.get("type") not in _OWN_ADDRESS_ROUTES:
            for hop in (route, *route.get("nexthops", ())):
                found[hop.get("dev", "")].append(route["dst"])
    return found


def _read_settings(paths: Iterable[Path]) -> dict[Path, str | None]:
    """Each file's name and its text without comments, or None where it cannot be read."""
    found: dict[Path, str | None] = {}
    for path in sorted(path for path in paths if path.is_file()):
        content = files.read(path, _LARGEST_SETTINGS)
        text = None if content is None else f"{path.name}\n{content.decode(errors='replace')}"
        found[path] = text and re.sub(r"(?m)^[ \t]*[#;].*", "", text).lower()
    return found


def _naming(words: Iterable[str], settings: dict[Path, str | None]) -> list[str]:
    pattern = re.compile(rf"(?<![a-z0-9])({'|'.join(re.escape(word.lower()) for word in words)})(?![a-z0-9])")
    return [str(path) for path, text in settings.items() if text is None or pattern.search(text)]
