"""Blanks passwords in what a service says, which may quote its settings."""

from __future__ import annotations

import re
from collections.abc import Iterable
from urllib.parse import unquote

from .ini import Document

BLANK = "***"
_NAME = r"(?:passw(?:or)?d|passphrase|secret|token|_key)"
_SETTING = re.compile(rf"""({_NAME}\\?['"]?\s?[=:]\s?)(?:'[^']*'|"[^"]*"|\S+)""", re.IGNORECASE)
# To the last @ of the word, since a transport_url lists several hosts.
_URL = re.compile(r"://(\S*)")
_IN_URL = re.compile(r"(?:://|,)[^:@,/]*:([^@]+)")
_SHORTEST = 4


def passwords_in(documents: Iterable[Document]) -> frozenset[str]:
    found = set()
    for entry in (entry for document in documents for entry in document.entries):
        value = entry.value.partition("\n")[0]
        if re.search(rf"{_NAME}$", entry.name, re.IGNORECASE) and value.lower() not in ("true", "false"):
            found.add(value)
        elif "://" in value:
            # Python's parser quotes what follows the colon, up to any of these, when it takes that for a port.
            for password in _IN_URL.findall(value):
                head = re.split("[/?#]", password)[0]
                found.update([] if head.isdecimal() else [password, unquote(password), head])
    return frozenset(text for text in found if len(text) >= _SHORTEST)


def blanked(text: str, passwords: Iterable[str]) -> str:
    text = _URL.sub(lambda url: f"://{BLANK}@{url[1].rpartition('@')[2]}" if "@" in url[1] else url[0], text)
    for password in sorted(passwords, key=len, reverse=True):
        text = text.replace(password, BLANK)
    return _SETTING.sub(rf"\1{BLANK}", text)
