"""What the manual of release 0.2.0 says about the lab, done on today's lab with that release's site files."""

import re
import subprocess
import sys

import pytest
from package.release_0_2_0 import STORED

from gpulab import spec


@pytest.fixture
def shell(old_sources):
    def run(script):
        ran = subprocess.run(
            ["bash", "-ec", script], cwd=old_sources, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return ran.stdout

    yield run
    if (old_sources / ".lab").exists():
        run("python -m gpulab down")


def example(old_sources, language):
    return re.search(rf"```{language}\n(.*?)```", (old_sources / "docs/lab.md").read_text(), re.DOTALL)[1]


def test_its_site_files_are_accepted(old_sources):
    files = [*old_sources.glob("tests/lab/sites/*.yml"), *old_sources.glob("molecule/*/site.yml")]
    sites = [spec.parse(spec.read(file)) for file in files if "pools" not in file.name]

    assert len(sites) == 16


def test_its_commands_provision_a_site(old_sources, shell):
    _, _, commands = example(old_sources, "sh").partition(". .venv/bin/activate\n")

    output = shell(commands)

    assert "gpu1.lab.test_pci_0000_3b_00_0" in output
    assert "Kernel driver in use: vfio-pci" in output
    assert not (old_sources / ".lab").exists()


def test_its_python_example_boots_a_guest(old_sources, shell, tmp_path):
    (tmp_path / "example.py").write_text(example(old_sources, "python").replace("/tmp/rehearsal", f"{tmp_path}/site"))

    assert re.search(r"^ACTIVE .*GRID A100-10C", shell(f"{sys.executable} {tmp_path}/example.py"), re.MULTILINE)


def test_its_snapshot_gives_a_replica_with_the_guests(shell):
    status = shell(f"python -m gpulab replica {STORED}/snapshot.json; python -m gpulab status")

    assert sorted(re.findall(r"running: .* on 0000:(\w+):", status)) == ["05", "3b", "41", "81", "d5"]
