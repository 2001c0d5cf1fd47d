"""Writes the reference pages and the options of the roles' argument specs from the code. `make docs` runs it."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from . import findings, modules, role_options, variables

ROOT = Path(__file__).parents[2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a file is out of date")
    parser.add_argument("--root", type=Path, default=ROOT, help="the folder that has docs/ and roles/")
    arguments = parser.parse_args()
    reference = arguments.root / "docs/reference"
    renewers = {
        reference / "findings.md": findings.renewed,
        reference / "modules.md": modules.renewed,
        reference / "variables.md": variables.renewed,
        **dict.fromkeys(arguments.root.glob("roles/*/meta/argument_specs.yml"), role_options.renewed),
    }
    texts = {path: renewed(path.read_text()) for path, renewed in renewers.items()}
    stale = {path: text for path, text in texts.items() if text != path.read_text()}
    if arguments.check and stale:
        names = ", ".join(str(path.relative_to(arguments.root)) for path in stale)
        sys.exit(f"Out of date: {names}. Run `make docs`.")
    for path, text in stale.items():
        path.write_text(text)
        print(f"Wrote {path.relative_to(arguments.root)}")


if __name__ == "__main__":
    main()
