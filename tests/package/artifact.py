"""The collection as a user gets it, in environments that cannot see the checkout."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]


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
        self.run("ansible-galaxy", "collection", "install", source)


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
