"""The reference pages and the roles' options are those that `make docs` writes."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def check(root):
    command = [sys.executable, "-m", "tools.docs", "--check", "--root", root]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def test_nothing_is_out_of_date():
    checked = check(ROOT)

    assert checked.returncode == 0, checked.stderr


def test_an_edit_to_any_generated_part_is_noticed(tmp_path):
    edits = {
        "docs/reference/findings.md": "- Cause:",
        "docs/reference/modules.md": "| Argument",
        "docs/reference/variables.md": "- Default:",
        "roles/gpu_monitor/meta/argument_specs.yml": "default: 60",
    }
    for name, text in edits.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text((ROOT / name).read_text().replace(text, f"{text}0", 1))

    checked = check(tmp_path)

    assert checked.returncode == 1
    assert checked.stderr == f"Out of date: {', '.join(edits)}. Run `make docs`.\n"
