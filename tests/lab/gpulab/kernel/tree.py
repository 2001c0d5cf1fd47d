"""A tree of virtual files, built only as far as somebody looks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from gpulab.kernel.devices import refusal


@dataclass(frozen=True)
class File:
    content: bytes | None = None
    write: Callable[[str], None] | None = None


@dataclass(frozen=True)
class Link:
    target: str


Entries: TypeAlias = Mapping[str, "Node | Callable[[], Node]"]
Node: TypeAlias = File | Link | Entries


def line(value: object, write: Callable[[str], None] | None = None) -> File:
    return File(f"{value}\n".encode(), write)


class Tree:
    def __init__(self, root: Callable[[], Entries]) -> None:
        self._root = root
        self._seen: dict[str, Node] = {}

    def find(self, path: str) -> Node:
        """Return the node at a path that passes through no link."""
        path = path.rstrip("/")
        if path not in self._seen:
            self._seen[path] = self._build(path)
        return self._seen[path]

    def refresh(self) -> None:
        self._seen.clear()

    def _build(self, path: str) -> Node:
        if not path:
            return self._root()
        above, _, name = path.rpartition("/")
        folder = self.find(above)
        if isinstance(folder, File | Link) or name not in folder:
            raise refusal("ENOENT")
        entry = folder[name]
        return entry() if callable(entry) else entry
