"""docs/reference/modules.md, from what `ansible-doc` shows of the public modules."""

from __future__ import annotations

import json
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from .markdown import as_yaml, bullets, link_to_heading, table, with_generated_part, wrapped

_PREFIX = "gpufleet.compute."
_MODULES = Path(__file__).parents[2] / "plugins/modules"
_MARKUP = re.compile(r"\b(C|M|O|R|RV|V)\((.*?)\)")


def renewed(page: str) -> str:
    return with_generated_part(page, "the documentation in plugins/modules", _paragraphs(_documentation()))


def _documentation() -> dict[str, Any]:
    names = sorted(path.stem for path in _MODULES.glob("[a-z]*.py"))
    command = [sys.executable, "-m", "ansible", "doc", "--json", *(_PREFIX + name for name in names)]
    shown = json.loads(subprocess.run(command, input="", capture_output=True, text=True, check=True).stdout)
    return {name: shown[_PREFIX + name] for name in names}


def _paragraphs(modules: Mapping[str, Any]) -> Iterator[str]:
    jobs = ((link_to_heading(name), _text(each["doc"]["short_description"])) for name, each in modules.items())
    yield table(("Module", "Job"), jobs)
    for name, module in modules.items():
        doc = module["doc"]
        yield f"## `{name}`"
        yield wrapped(f"{_text(doc['short_description'])}. The module was added in {doc['version_added']}.")
        yield bullets(_remarks(doc))
        if doc.get("options"):
            yield table(("Argument", "Type", "Default", "Meaning"), _arguments(doc["options"]))
        if module["return"]:
            yield table(("Result", "Type", "Meaning"), _results(module["return"]))
        yield f"```yaml\n{module['examples'].strip()}\n```"


def _remarks(doc: Mapping[str, Any]) -> Iterator[str]:
    yield from map(_text, (*doc["description"], *doc.get("notes", ())))
    if doc.get("requirements"):
        yield f"Requirements: {'; '.join(map(_text, doc['requirements']))}."
    yield f"Check mode: {_text(doc['attributes']['check_mode']['description'])}"
    yield f"Diff mode: {_text(doc['attributes']['diff_mode']['description'])}"


def _arguments(options: Mapping[str, Any], parent: str = "") -> Iterator[tuple[str, ...]]:
    for name, option in sorted(options.items(), key=lambda item: not item[1].get("required")):
        default = f"`{as_yaml(option['default'])}`" if "default" in option else ""
        yield f"`{parent}{name}`", _type(option), "required" if option.get("required") else default, _meaning(option)
        yield from _arguments(option.get("suboptions", {}), _path(parent, name, option))


def _results(results: Mapping[str, Any], parent: str = "") -> Iterator[tuple[str, ...]]:
    for name, result in results.items():
        when = result.get("returned", "success")
        condition = "" if when in ("success", "always") else f" Returned: {_text(when)}."
        yield f"`{parent}{name}`", _type(result), _meaning(result) + condition
        yield from _results(result.get("contains", {}), _path(parent, name, result))


def _path(parent: str, name: str, entry: Mapping[str, Any]) -> str:
    return f"{parent}{name}[]." if entry["type"] == "list" else f"{parent}{name}."


def _type(entry: Mapping[str, Any]) -> str:
    return f"list of {entry['elements']}" if "elements" in entry else str(entry["type"])


def _meaning(entry: Mapping[str, Any]) -> str:
    sentences = [_text(entry["description"])]
    choices = entry.get("choices")
    if isinstance(choices, Mapping):
        sentences += [f"`{choice}`: {_text(meaning)}" for choice, meaning in choices.items()]
    elif choices:
        sentences.append(f"Choices: {', '.join(f'`{choice}`' for choice in choices)}.")
    if "version_added" in entry:
        sentences.append(f"Added in {entry['version_added']}.")
    return " ".join(sentences)


def _text(description: str | list[str]) -> str:
    return _MARKUP.sub(_markdown, description if isinstance(description, str) else " ".join(description))


def _markdown(markup: re.Match[str]) -> str:
    kind, content = markup.groups()
    if kind == "R":
        return content.partition(",")[0]
    if kind == "M" and content.startswith(_PREFIX):
        return link_to_heading(content.removeprefix(_PREFIX))
    return f"`{content}`"
