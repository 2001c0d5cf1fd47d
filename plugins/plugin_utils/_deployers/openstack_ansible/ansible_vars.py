"""The variable files of an OpenStack-Ansible folder that bear on one host, in Ansible's order of precedence."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ....module_utils._model.bounds import check_bounds, load_json, walk
from ....module_utils._model.errors import GpuError
from ....module_utils._model.wording import suggest
from ..block import Shared, Span
from ..change import Inputs
from ..yaml_text import load

INVENTORY = "openstack_inventory.json"
_LABEL = "variables"
# A top-level key, and the lines up to its last one that is indented, a list item or a closing bracket.
_DEFINITION = re.compile(r"""(?m)^["']?(\w+)["']?\s*:.*\n?(?:(?:[ \t]*\r?\n|#.*\n)*+(?:[ \t]+\S|[\]}]|- ).*\n?)*""")
_EXTENSIONS = ("", ".yml", ".yaml", ".json")


@dataclass(frozen=True)
class Source:
    path: str
    owner: str  # group_vars/NAME, host_vars/NAME, or nothing for a file that is never written
    shared: Shared
    variables: Mapping[str, Any]  # the operator's
    text: str = ""  # with the block

    def spans(self, names: Mapping[str, object]) -> list[Span]:
        """Where the operator's text defines these variables."""
        found = _DEFINITION.finditer(self.shared.text)
        return [definition.span() for definition in found if definition[1] in names]


class HostVariables:
    def __init__(self, inputs: Inputs, host: str) -> None:
        self._inputs = inputs
        inventory, hosts = _load_inventory(inputs.read(INVENTORY) or "")
        if host not in hosts:
            raise GpuError(f"{INVENTORY} has no host {host}. Set gpu_nova_deployer_host. {suggest(host, hosts)}")
        self._inventory = inventory
        self.groups = _groups_of(host, inventory)
        self.sources = [
            *(source for group in self.groups for source in self._sources(f"group_vars/{group}")),
            Source("openstack_user_config.yml", "", Shared(_LABEL, "", {}), hosts[host]),
            *self._sources(f"host_vars/{host}"),
        ]
        self.extra = [self._source(path, "") for path in inputs.glob("user_*.yml")]

    def home(self, owner: str) -> Source:
        """The file that takes the block of a group or a host. It is the last that Ansible reads for it."""
        return [source for source in self.sources if source.owner == owner][-1]

    def peers(self, group: str) -> list[HostVariables]:
        """Every host of one of this host's groups."""
        return [HostVariables(self._inputs, host) for host in sorted(self._hosts_in(group))]

    def of_unknown_groups(self) -> list[Source]:
        """Another inventory, such as inventory.ini, may put the host in these."""
        named = (
            re.fullmatch(r"group_vars/([\w-]+)(\.ya?ml|\.json)?", path) for path in self._inputs.glob("group_vars/*")
        )
        sources = []
        for group in sorted({name[1] for name in named if name}.difference(self._inventory, self.groups)):
            with contextlib.suppress(GpuError):  # such as a README
                sources += self._sources(f"group_vars/{group}")
        return sources

    def _hosts_in(self, name: str) -> set[str]:
        groups = walk(name, lambda parent: self._inventory.get(parent, {}).get("children", ()))
        return {host for group in groups for host in self._inventory.get(group, {}).get("hosts", ())}

    def _sources(self, owner: str) -> list[Source]:
        """Ansible takes the first of a folder and the extensions that exists, so a new folder would hide a file."""
        path = next((owner + extension for extension in _EXTENSIONS if self._inputs.glob(owner + extension)), None)
        if path is None or self._inputs.read(path) is not None:
            return [self._source(path or f"{owner}.yml", owner)]
        own = f"{owner}/zz_gpufleet.yml"
        found = [
            each for each in self._inputs.glob(f"{owner}/**/[!.]*") if re.search(r"/[^./~]+$|\.(ya?ml|json)$", each)
        ]
        return [self._source(each, owner) for each in (*(each for each in found if each != own), own)]

    def _source(self, path: str, owner: str) -> Source:
        text = self._inputs.read(path) or ""
        shared = Shared.parse(path, text, _LABEL)
        return Source(path, owner, shared, load(path, shared.text), text)


@lru_cache(maxsize=1)  # every host reads the same one
def _load_inventory(text: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """The groups, and each host's variables."""
    with contextlib.suppress(AttributeError, LookupError, TypeError, ValueError):
        groups = load_json(text)
        hosts = groups.pop("_meta")["hostvars"]
        members = [group.get(key, []) for group in groups.values() for key in ("hosts", "children")]
        check_bounds(None, lambda name: groups if name is None else groups.get(name, {}).get("children", ()))
        if all(isinstance(each, dict) for each in hosts.values()) and all(map(_are_names, members)):
            return groups, hosts
    raise GpuError(f"gpu_nova_deployer_dir has no valid {INVENTORY}. It is usually /etc/openstack_deploy.")


def _are_names(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value)


def _groups_of(host: str, inventory: Mapping[str, Any]) -> list[str]:
    """Parents come before their children, and groups of one depth by name."""

    def parents(name: str) -> list[str]:
        return [other for other, group in inventory.items() if other != "all" and name in group.get("children", ())]

    def depth(name: str) -> int:
        return 1 + max(map(depth, parents(name)), default=0)

    groups = [name for name, group in inventory.items() if name != "all" and host in group.get("hosts", ())]
    for name in groups:
        groups += [parent for parent in parents(name) if parent not in groups]
    return ["all", *sorted(groups, key=lambda name: (depth(name), name))]
