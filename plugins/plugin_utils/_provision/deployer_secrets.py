"""The passwords that a deployer knows, as far as they can be read, so that none is quoted from its output."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

import yaml

from ...module_utils._model.errors import GpuError
from ...module_utils._nova_conf.ini import LARGEST_FILE, Document, read_text
from ...module_utils._nova_conf.passwords import passwords_in

# From gpu_nova_deployer_dir: Kolla-Ansible's and Kayobe's, OSISM's, and OpenStack-Ansible's.
_PASSWORD_FILES = ("../passwords.yml", "../../secrets.yml", "user_secrets.yml")
_SETTINGS = ("*.conf", "nova/*.conf", "placement/*.conf")
_SECRET_NAME = re.compile(r"(pass(wd|word|phrase)?|secret|token|_pw|_key)$", re.IGNORECASE)
_SHORTEST = 4


def known_secrets(folder: Path, words: Sequence[str], environment: Mapping[str, str]) -> set[str]:
    """`words` is the command. A file that cannot be read, such as an encrypted one, gives none."""
    settings = (pair.partition("=")[::2] for word in words for pair in (word, *word.split()))
    flags = (pair for pair in pairwise(words) if pair[0].startswith("--") and "=" not in pair[0])
    found = {value for name, value in (*environment.items(), *settings, *flags) if _SECRET_NAME.search(name)}
    for name in _PASSWORD_FILES:
        with contextlib.suppress(GpuError, OSError, yaml.YAMLError, RecursionError):
            found.update(_values(yaml.compose(_text_of(folder / name))))
    for path in (path for pattern in _SETTINGS for path in folder.glob(pattern)):
        with contextlib.suppress(GpuError, OSError):
            found |= passwords_in([Document(str(path), _text_of(path))])
    return {" ".join(text.split()) for text in found if len(text.strip()) >= _SHORTEST}


def _text_of(path: Path) -> str:
    return read_text(str(path), LARGEST_FILE) if path.is_file() else ""


def _values(node: yaml.Node | None) -> Iterator[str]:
    if isinstance(node, yaml.MappingNode):
        for _, value in node.value:
            yield from _values(value)
    elif isinstance(node, yaml.ScalarNode) and not node.tag.endswith((":null", ":bool")):
        yield node.value
