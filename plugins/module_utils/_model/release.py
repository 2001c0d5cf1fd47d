"""Nova releases, by number, date or name."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .errors import GpuError
from .wording import nearest

_FIRST_NAMED = 13
_NAMES = (
    *("mitaka", "newton", "ocata", "pike", "queens", "rocky", "stein", "train", "ussuri", "victoria", "wallaby"),
    *("xena", "yoga", "zed", "antelope", "bobcat", "caracal", "dalmatian", "epoxy", "flamingo", "gazpacho", "hibiscus"),
)
_FIRST_DATED = 27  # 2023.1


@dataclass(frozen=True)
class Release:
    numbers: tuple[int, ...]  # as many as are known: a series alone is (31,)

    @property
    def major(self) -> int:
        return self.numbers[0]

    def at_least(self, *numbers: int) -> bool:
        """What is not known is given the benefit of the doubt, so Victoria counts as 22.2.1 or later."""
        return self.numbers >= numbers[: len(self.numbers)]

    def __str__(self) -> str:
        return ".".join(map(str, self.numbers))


NEWEST = Release((_FIRST_NAMED + len(_NAMES) - 1,))


def parse_release(typed: object) -> Release:
    text = str(typed).strip().lower()
    if text in _NAMES:
        return Release((_FIRST_NAMED + _NAMES.index(text),))
    if dated := re.fullmatch(r"(202[3-9]|20[3-9]\d)\.([12])", text):
        return Release((_FIRST_DATED + (int(dated[1]) - 2023) * 2 + int(dated[2]) - 1,))
    # A package's version may have an epoch before it and a revision after.
    numbered = re.fullmatch(r"(?:\d+:|v)?(\d\d(?:\.\d{1,9}){0,2})(?:[-+~.].*)?", text)
    if numbered and int(numbered[1][:2]) >= _FIRST_NAMED:
        return Release(tuple(map(int, numbered[1].split("."))))
    example = nearest(text, _NAMES) or "epoxy"
    raise GpuError(f"{str(typed)!r} is no Nova release. Give one such as 31.1.0, 2025.1 or {example}.")


def series_name(major: int) -> str:
    """As the release notes call it, such as "24 (Xena)" or "31 (2025.1)"."""
    years, half = divmod(major - _FIRST_DATED, 2)
    return f"{major} ({f'{2023 + years}.{half + 1}' if years >= 0 else _NAMES[major - _FIRST_NAMED].title()})"
