"""The files of variables, and the lines for the terminal."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Iterator

import yaml

from .adoption import Adoption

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
    return {f"pools/{host}.yml": _file(adoption, host) if pools else None for host, pools in adoption.pools.items()}


def _file(adoption: Adoption, host: str) -> str:
    header = [
        *_comment(f"The GPU pools of {host}, from gpufleet.compute.adopt."),
        *_section("Notes:", adoption.host_notes[host]),
        *_section("With these pools, provision would:", adoption.changes.get(host, [])),
        *_section("provision would refuse these pools:", filter(None, [adoption.refusal])),
    ]
    variables = {"gpu_pools": adoption.pools[host]}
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
    for host in dict.fromkeys([*adoption.pools, *adoption.changes]):
        pools = [
            f"pool {pool['name']}: {pool['profile']} on {', '.join(pool['cards'])}"
            for pool in adoption.pools.get(host, [])
        ]
        changes = [f"provision would {change}" for change in adoption.changes.get(host, [])]
        yield from (_printable(f"{host}: {text}") for text in (*pools, *adoption.host_notes.get(host, []), *changes))
    yield from map(_printable, adoption.notes)
