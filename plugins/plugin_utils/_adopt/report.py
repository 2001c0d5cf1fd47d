"""The files of variables, and the lines for the terminal."""

from __future__ import annotations

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator

import yaml

from .._audit.phrases import some
from .adoption import Adoption
from .sharing import shared_pools

TREE = "inventory"

_HOSTS_FILE, _GROUP_FILE = f"{TREE}/hosts.yml", f"{TREE}/group_vars/gpu_compute.yml"
_NO_HOSTS = "---\n# With this file, Ansible takes the folder as a second inventory.\ngpu_compute:\n  hosts: {}\n"
_SETS = "gpu_pool_sets"
_WIDTH = 120
_KEEP_OUT = (
    "# PCI devices are not scheduled through Placement here. `auto` may turn that on, which cannot be undone.\n"
    "gpu_nova_pci_in_placement: false\n"
)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


def _text(dumper: _Dumper, text: str) -> yaml.Node:
    """Ansible would run what looks like Jinja, and YAML would read some addresses as numbers."""
    if re.search(r"\{[{%#]", text):
        return dumper.represent_scalar("!unsafe", text, '"')
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, '"' if re.match(r"[0-9a-f]+:", text) else None)


def _list(dumper: _Dumper, items: list[object]) -> yaml.Node:
    return dumper.represent_sequence("tag:yaml.org,2002:seq", items, all(isinstance(item, str) for item in items))


_Dumper.add_representer(str, _text)
_Dumper.add_multi_representer(str, _text)  # as Ansible marks the text of vgpu_definitions
_Dumper.add_representer(list, _list)


def files(adoption: Adoption) -> dict[str, str | None]:
    """Text by relative path. A host with no pool loses the file that an earlier run left."""
    own = {f"pools/{host}.yml": _file(adoption, host) if pools else None for host, pools in adoption.pools.items()}
    return own | _tree(adoption)


def _tree(adoption: Adoption) -> dict[str, str | None]:
    """The commonest pools are the group's. Any others have a name there, by which their hosts take them."""
    shared = shared_pools(adoption.pools)
    tree: dict[str, str | None] = {f"{TREE}/host_vars/{host}.yml": None for host in adoption.pools}
    if not shared:
        return tree | {_HOSTS_FILE: None, _GROUP_FILE: None}
    usual, *others = shared
    for each in others:
        text = f'---\ngpu_pools: "{{{{ {_SETS}.{each.name} }}}}"\n'
        tree.update((f"{TREE}/host_vars/{host}.yml", text) for host in each.hosts)
    header = [
        *_comment(f"From gpufleet.compute.adopt. gpu_pools holds for {some(usual.hosts)}."),
        *_section("Notes:", adoption.notes),
        *_section("Hosts with notes of their own, in the folder pools:", _hosts_with_notes(adoption)),
        *_section("provision would refuse these pools:", filter(None, [adoption.refusal])),
    ]
    sets = {_SETS: {each.name: each.pools for each in others}} if others else {}
    group = _document(adoption, header, {"gpu_pools": usual.pools, **sets})
    return tree | {_HOSTS_FILE: _NO_HOSTS, _GROUP_FILE: group}


def _hosts_with_notes(adoption: Adoption) -> list[str]:
    hosts = [host for host, notes in adoption.host_notes.items() if notes and adoption.pools[host]]
    return [some(hosts)] if hosts else []


def _file(adoption: Adoption, host: str) -> str:
    header = [
        *_comment(f"The GPU pools of {host}, from gpufleet.compute.adopt."),
        *_section("Notes:", adoption.host_notes[host]),
        *_section("With these pools, provision would:", adoption.changes.get(host, [])),
        *_section("provision would refuse these pools:", filter(None, [adoption.refusal])),
    ]
    return _document(adoption, header, {"gpu_pools": adoption.pools[host]})


def _document(adoption: Adoption, header: list[str], variables: dict[str, object]) -> str:
    pools = yaml.dump(variables, Dumper=_Dumper, sort_keys=False, width=_WIDTH, allow_unicode=True)
    return "\n".join(["---", *header, "", _KEEP_OUT * adoption.keeps_pci_out_of_placement + pools])


def _section(title: str, items: Iterable[str]) -> list[str]:
    rows = [row for item in items for row in _comment(item, "#   - ", "#     ")]
    return ["#", f"# {title}", *rows] if rows else []


def _comment(text: str, first: str = "# ", later: str = "# ") -> list[str]:
    return textwrap.wrap(
        _printable(text), _WIDTH, initial_indent=first, subsequent_indent=later, break_on_hyphens=False
    )


def _printable(text: str) -> str:
    """A line break in a guest's name would end a comment."""
    return "".join(character if character.isprintable() else " " for character in text)


def lines(adoption: Adoption) -> Iterator[str]:
    """Hosts with the same lines share them."""
    hosts_by_texts = defaultdict(list)
    for host in dict.fromkeys([*adoption.pools, *adoption.changes]):
        pools = [
            f"pool {pool['name']}: {pool['profile']} on {', '.join(pool['cards'])}"
            for pool in adoption.pools.get(host, [])
        ]
        changes = [f"provision would {change}" for change in adoption.changes.get(host, [])]
        hosts_by_texts[(*pools, *adoption.host_notes.get(host, []), *changes)].append(host)
    for texts, hosts in hosts_by_texts.items():
        yield from (_printable(f"{some(hosts)}: {text}") for text in texts)
    yield from map(_printable, adoption.notes)
