"""What a checkout promises to playbooks and programs, as a set of lines.

To pin a release, run `python -m unit.released.interface CHECKOUT` in tests/, and keep the output beside the others.
"""

import ast
import re
import sys
from pathlib import Path

import yaml


def interface_of(root):
    return {*_playbooks(root), *_roles(root), *_modules(root), *_findings(root), *_lab(root)}


def _playbooks(root):
    return (f"playbook {path.stem}" for path in root.glob("playbooks/*.yml"))


def _roles(root):
    for path in root.glob("roles/*/meta/argument_specs.yml"):
        for entry_point, spec in yaml.safe_load(path.read_text())["argument_specs"].items():
            role = f"role {path.parent.parent.name} {entry_point}"
            yield role
            yield from (f"{role} takes {name}" for name in spec["options"])
        for name in re.findall(r"tasks_from: (\w+)", path.read_text()):
            if (path.parent.parent / "tasks" / f"{name}.yml").exists():
                yield f"role {path.parent.parent.name} has the tasks {name}"


def _modules(root):
    for path in root.glob("plugins/modules/[a-z]*.py"):
        texts = dict(re.findall(r'(?ms)^([A-Z]+) = r"""(.*?)^"""', path.read_text()))
        module = f"module {path.stem}"
        yield module
        yield from _options(module, yaml.safe_load(texts["DOCUMENTATION"]).get("options") or {})
        yield from _results(module, yaml.safe_load(texts.get("RETURN", "")) or {})


def _options(module, options, parent=""):
    for name, option in options.items():
        line = f"{module} takes {parent}{name}"
        yield f"{line} as {option['type']}"
        if not option.get("required"):
            yield f"{line}, by default {option.get('default')}"
        yield from (f"{line} = {choice}" for choice in option.get("choices", ()))
        yield from _options(module, option.get("suboptions", {}), f"{parent}{name}.")


def _results(module, results, parent=""):
    for name, result in results.items():
        yield f"{module} returns {parent}{name} as {result['type']}"
        yield from _results(module, result.get("contains", {}), f"{parent}{name}.")


def _findings(root):
    """A test of the audit holds this page against the rules."""
    names = re.findall(r"(?m)^### `?([a-z-]+)`?$", (root / "docs/reference/findings.md").read_text())
    return (f"finding {name}" for name in names)


def _lab(root):
    for file in ("site.py", "handle.py", "guest/handle.py"):
        for kind in ast.parse((root / "tests/lab/gpulab" / file).read_text()).body:
            for member in kind.body if isinstance(kind, ast.ClassDef) else ():
                if isinstance(member, ast.FunctionDef) and not member.name.startswith("_"):
                    method = f"lab {kind.name}.{member.name}"
                    yield method
                    yield from (f"{method} has {each.arg} in place {n}" for n, each in enumerate(member.args.args) if n)
                    yield from (f"{method} takes {each.arg}" for each in member.args.kwonlyargs)


if __name__ == "__main__":
    print("\n".join(sorted(interface_of(Path(sys.argv[1])))))
