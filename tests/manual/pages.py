"""The manual as the tests read it: each page's anchors, links and fenced blocks."""

import re
import shlex
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

CHECKOUT = Path(__file__).resolve().parents[2]
_MARKDOWN = MarkdownIt("commonmark").enable("table")
_FILE_NAME = re.compile(r"# (\S+\.\w+)\n")
_ON_A_HOST = re.compile(r"# On (\S+), as root\b.*\n")


@dataclass(frozen=True)
class Block:
    """A fenced block. `sh` holds commands, `text` what they print, and any other language a file."""

    section: str  # as a link from the top of the checkout would name it
    language: str
    text: str

    @property
    def file_name(self):
        """A file's block begins with its name, as a comment."""
        named = _FILE_NAME.match(self.text)
        return named[1] if named else None

    @property
    def host(self):
        """Commands for another machine than Ansible's begin with the comment `On HOST, as root`."""
        named = _ON_A_HOST.match(self.text)
        return named[1] if named else None

    @property
    def commands(self):
        """The words of each command, with nothing expanded."""
        lines = self.text.replace("\\\n", " ").splitlines()
        return [words for line in lines if (words := shlex.split(line, comments=True))]


@dataclass(frozen=True)
class Page:
    anchors: list[str]
    links: list[str]
    blocks: list[Block]


@cache
def page(name):
    anchors, links, blocks = [], [], []
    tokens = _MARKDOWN.parse((CHECKOUT / name).read_text())
    for before, token in zip([None, *tokens], tokens, strict=False):
        if before and before.type == "heading_open":
            anchors.append(_anchor(token, taken=anchors))
        if token.type == "fence":
            blocks.append(Block(f"{name}#{anchors[-1] if anchors else ''}", token.info, token.content))
        links += [each.attrs[key] for each in token.children or () for key in ("href", "src") if key in each.attrs]
    return Page(anchors, links, blocks)


def blocks_of(section):
    """Those between this heading and the next one, of whatever level."""
    found = [block for block in page(section.partition("#")[0]).blocks if block.section == section]
    assert found, f"The manual has no block in {section}."
    return found


def _anchor(heading, taken):
    """As GitHub and Galaxy make it."""
    title = "".join(each.content for each in heading.children)
    anchor = first = re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
    repeats = 0
    while anchor in taken:
        repeats += 1
        anchor = f"{first}-{repeats}"
    return anchor
