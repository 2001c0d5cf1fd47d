"""conf.nova or conf.placement: the settings that the chart makes of it, and the values that change those settings."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ....module_utils._model.errors import GpuError
from ....module_utils._model.nova import Service, Settings
from ....module_utils._nova_conf import options
from ....module_utils._nova_conf.ini import Document, Entry
from ....module_utils._nova_conf.lines import is_gpu_option
from ....module_utils._nova_conf.options import Option
from ....module_utils._nova_conf.reader import Reader
from ....module_utils._nova_conf.values import decoded, to_text
from ..block import inert_json
from ..record import REPEATED
from ..yaml_text import Tagged
from .values import PLACEMENT, Keys, Values, overlaid

Overrides = dict[str, dict[str, Any]]  # values by section and option

_DEVICE_OPTIONS = (options.DEVICE_SPEC, options.ENABLED_MDEV_TYPES)
_TEMPLATE_START = re.compile(r"\{[{%#]")


@dataclass(frozen=True)
class Sections:
    content: Mapping[str, Any]
    keys: Keys  # where the values have them
    values: Values

    @classmethod
    def of_chart(cls, chart: str, values: Values) -> Sections:
        return cls(values.mapping_at(("conf", chart)), ("conf", chart), values)

    def below(self, overrides: Mapping[str, Any]) -> Sections:
        return replace(self, content=overlaid(self.content, overrides))

    def reader(self, service: Service) -> Reader:
        """It leaves out the options that only Ansible can read."""
        text = "".join(
            f"[{entry.section}]\n{entry.name} = {line}\n"
            for entry, value in self._options()
            if is_gpu_option(entry) or any(option.is_set_by(entry) for option in options.SCHEDULING_OPTIONS)
            for line in self._lines(value) or ()
        )
        return Reader(service, [Document(f"{'.'.join(self.keys)} in {self.values.origin}", text)], options.NEWEST)

    def settings(self) -> Settings:
        return self.reader(Service.PLACEMENT if self.keys[-1] == PLACEMENT else Service.COMPUTE).settings()

    def may_offer_devices(self) -> bool:
        settings, is_known = self.settings(), all(map(self.is_readable, _DEVICE_OPTIONS))
        return bool(settings.device_specs or settings.mdev_types) or not is_known

    def is_readable(self, option: Option) -> bool:
        sections = (self.content.get(spelling.section) for spelling in option.spellings)
        are_mappings = all(section is None or isinstance(section, dict) for section in sections)
        return are_mappings and all(self._lines(value) is not None for _, value in self._setting(option))

    def require_readable(self, option: Option) -> None:
        """A new value replaces the whole of the operator's, so all that theirs holds must be known."""
        keys = (*self.keys, option.spellings[0].section, option.name)
        if not self.is_readable(option):
            raise self.values.unreadable(keys, "plain text, or as a multistring of plain texts")
        if rejected := next(self.reader(Service.COMPUTE).rejections(option), None):
            raise GpuError(f"Correct {'.'.join(keys)} in {self.values.origin}. {rejected.reason}")

    def overrides_for(self, wanted: Settings) -> Overrides:
        """The values that turn these sections' settings into the wanted ones."""
        current = self.settings()
        before, after = lines_by_option(current), lines_by_option(wanted)
        # The section of a type that is not enabled is no setting yet, but would become one.
        enabled = {section.type for section in current.mdev_types}
        new_types = (section.type for section in wanted.mdev_types if section.type not in enabled)
        dormant = [option.of_type(name) for name in new_types for option in options.MDEV_OPTIONS]
        overrides: Overrides = {}
        for option in dict.fromkeys([*after, *before, *dormant]):
            lines = after.get(option, ())
            if lines == before.get(option, ()) and not (option in dormant and self._setting(option)):
                continue
            self.require_readable(option)
            # Older charts write a null as "<no value>". An empty multistring gives no line in any of them.
            for entry, _ in self._setting(option):
                overrides.setdefault(entry.section, {})[entry.name] = _multistring([])
            if lines:
                spelling = option.spellings[0]
                texts = [self._inert(option, line) for line in lines]
                value = _multistring(texts) if option in REPEATED else texts[0]
                overrides.setdefault(spelling.section, {})[spelling.name] = value
        return overrides

    def _options(self) -> Iterator[tuple[Entry, object]]:
        for section, values in self.content.items():
            for name, value in values.items() if isinstance(values, dict) else ():
                yield Entry(self.values.origin, 0, 0, str(section), str(name), ""), value

    def _setting(self, option: Option) -> list[tuple[Entry, object]]:
        return [(entry, value) for entry, value in self._options() if option.is_set_by(entry)]

    def _lines(self, value: object) -> list[str] | None:
        """As helm-toolkit's to_oslo_conf writes them. None if they cannot be known."""
        if value is None:
            return []
        kind, items = "csv", value if isinstance(value, list) else [value]
        if isinstance(value, dict):
            kind, items = value.get("type", ""), value.get("values") or []
        if kind not in ("csv", "multistring") or not isinstance(items, list):
            return None
        texts = [text for text in map(self._text, items) if text is not None]
        if len(texts) < len(items):
            return None
        return texts if kind == "multistring" else [",".join(texts)]

    def _text(self, value: object) -> str | None:
        if isinstance(value, Tagged):
            return value.text if value.tag == "!unsafe" else None
        is_text = isinstance(value, str) and not (self.values.has_jinja and _TEMPLATE_START.search(value))
        return str(value) if is_text else None

    def _inert(self, option: Option, line: str) -> str:
        """The same value for Nova, in which neither Ansible nor Helm's tpl finds a template."""
        if _TEMPLATE_START.search(line) or "\n" in line:
            if not isinstance(objects := decoded(line), (dict, list)):
                raise self.values.unreadable((*self.keys, option.spellings[0].section, option.name), "one plain line")
            line = inert_json(objects)
        return to_text(line)


def lines_by_option(settings: Settings) -> dict[Option, tuple[str, ...]]:
    """The options that are set, each with the values of its lines."""
    single: dict[Option, object] = {
        options.REPORT_IN_PLACEMENT: settings.report_in_placement and "true",
        options.PCI_IN_PLACEMENT: settings.pci_in_placement and "true",
        options.ENABLED_FILTERS: settings.enabled_filters,
        options.MACHINE_TYPES: settings.machine_types,
        options.ENABLED_MDEV_TYPES: tuple(section.type for section in settings.mdev_types),
    }
    for section in settings.mdev_types:
        single |= {option.of_type(section.type): getattr(section, option.name) for option in options.MDEV_OPTIONS}
    single |= {option: settings.placement_limits.get(option.name) for option in options.PLACEMENT_LIMITS}
    lines = {options.DEVICE_SPEC: settings.device_specs, options.ALIAS: settings.aliases}
    for option, value in single.items():
        if value:
            lines[option] = (",".join(value) if isinstance(value, tuple) else str(value),)
    return {option: values for option, values in lines.items() if values}


def _multistring(lines: list[str]) -> dict[str, object]:
    return {"type": "multistring", "values": lines}
