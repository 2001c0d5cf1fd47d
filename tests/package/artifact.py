"""The collection as a user gets it, in environments that cannot see the checkout."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from gpulab.playbook import PlaybookRun

CHECKOUT = Path(__file__).resolve().parents[2]
ON_OLDEST_PYTHON = {"ansible_python_interpreter": f"{sys.prefix}/package/host/bin/python"}


@dataclass(frozen=True)
class Environment:
    """One of those that environments.sh installs, with a folder of its own for collections."""

    name: str
    folder: Path

    @property
    def programs(self):
        return Path(sys.prefix, "package", self.name, "bin")

    @property
    def collection(self):
        return self.folder / "collections/ansible_collections/gpufleet/compute"

    @property
    def variables(self):
        return {
            "PATH": f"{self.programs}:{os.environ['PATH']}",
            "ANSIBLE_HOME": str(self.folder),
            "ANSIBLE_COLLECTIONS_PATH": str(self.folder / "collections"),
            "ANSIBLE_NOCOLOR": "1",
            "ANSIBLE_INTERNAL_POLL_INTERVAL": "0.01",  # by default, a thousand times a second
        }

    def run(self, program, *arguments, cwd=None, check=True, **variables):
        ran = subprocess.run(
            [self.programs / program, *arguments],
            cwd=cwd or self.folder,
            env={**os.environ, **self.variables, **variables},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert not (check and ran.returncode), ran.stdout + ran.stderr
        return ran

    def build(self, source):
        self.run("ansible-galaxy", "collection", "build", source, "--output-path", self.folder)
        (archive,) = self.folder.glob("gpufleet-compute-*.tar.gz")
        return archive

    def install(self, source):
        self.run("ansible-galaxy", "collection", "install", "--force", source)

    def play(self, site, playbook, *arguments):
        """The run must succeed, and use nothing that Ansible has deprecated."""
        ran = self.run("ansible-playbook", "-i", site.folder.inventory, *arguments, playbook)
        assert "deprecat" not in (ran.stdout + ran.stderr).lower(), ran.stdout + ran.stderr
        return PlaybookRun(ran.returncode, ran.stdout)

    def galaxy_complaints(self, archive, *, lint):
        settings = self.folder / "importer.cfg"
        settings.write_text(f"[galaxy-importer]\nRUN_ANSIBLE_LINT = {lint}\n")
        ran = self.run("python", "-m", "galaxy_importer.main", archive, GALAXY_IMPORTER_CONFIG=str(settings))
        log = ran.stdout + ran.stderr
        assert "Importer processing completed successfully" in log
        return [line for line in log.splitlines() if line.startswith(("WARNING", "ERROR"))]


def git(folder, *arguments):
    # Under sudo, the checkout is another user's.
    command = ["git", "-c", f"safe.directory={folder}", "-C", folder, *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def source_files():
    """Those that are committed or about to be."""
    listed = git(CHECKOUT, "ls-files", "--cached", "--others", "--exclude-standard").splitlines()
    return {name for name in listed if (CHECKOUT / name).exists()}


def copy_sources(folder):
    for name in source_files():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, folder / name)
    return folder
