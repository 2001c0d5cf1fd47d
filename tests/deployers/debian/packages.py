"""Debian's packages of Nova and Placement, unpacked and never installed."""

import os
import shutil
import subprocess

_NAMES = (
    *("nova-common", "nova-compute", "nova-compute-kvm", "nova-api", "nova-scheduler", "nova-conductor"),
    *("placement-api", "placement-common"),
)
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def unpack(suite, folder):
    """Returns the root folder, with the two files that the packages' install scripts copy, and Nova's version."""
    root, debs = folder / "root", folder / "debs"
    debs.mkdir()
    apt = ["apt-get", "--quiet", *_own_state(suite, folder / "apt")]
    _run(*apt, "update", "--error-on=any")
    _run(*apt, "download", *_NAMES, cwd=debs)
    for deb in debs.iterdir():
        _run("dpkg", "-x", deb, root)
    for project in ("nova", "placement"):
        shutil.copy(root / f"usr/share/{project}-common/{project}.conf", root / "etc" / project)
    return root, _run("dpkg", "--field", next(debs.glob("nova-common_*")), "Version")


def _own_state(suite, folder):
    """Options that keep apt away from this machine's own lists."""
    (folder / "lists/partial").mkdir(parents=True)
    (folder / "parts").mkdir()
    (folder / "status").touch()
    (folder / "sources.list").write_text(f"deb [signed-by={_KEYRING}] {_mirror()} {suite} main\n")
    options = {
        "Dir::Etc::SourceList": folder / "sources.list",
        "Dir::Etc::SourceParts": folder / "parts",
        "Dir::State::Lists": folder / "lists",
        "Dir::State::status": folder / "status",
        "Dir::Cache": folder,
        "Acquire::Languages": "none",
    }
    return [f"--option={name}={value}" for name, value in options.items()]


def _mirror():
    configured = _run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
    mirror = os.environ.get("DEBIAN_MIRROR") or next(iter(configured), None)
    assert mirror, "This machine has no mirror of Debian in its sources. Name one in DEBIAN_MIRROR."
    return mirror


def _run(*words, cwd=None):
    result = subprocess.run(words, cwd=cwd, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
