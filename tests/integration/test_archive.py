"""What `ansible-galaxy collection build` makes of a checkout in use, judged by the tools of Galaxy and AWX."""

import re
import tarfile

import pytest
import yaml
from package.artifact import CHECKOUT, Environment, copy_sources, source_files

SHIPPED = (
    *("CHANGELOG.md", "CONTRIBUTING.md", "COPYING", "README.md", "requirements.txt"),
    *("docs/", "meta/", "monitoring/", "playbooks/", "plugins/", "roles/"),
)
LEFT_BY_USE = (
    ".ansible/tmp/file",
    ".lab/clouds.yaml",
    ".mypy_cache/3.11/cache.db",
    ".venv/pyvenv.cfg",
    "ansible.cfg",
    "clouds.yaml",
    "gpu-report/snapshot.json",
    "gpufleet-compute-0.0.1.tar.gz",
    "group_vars/all.yml",
    "host_vars/gpu1.yml",
    "inventory.yml",
    "molecule/default/.lab/inventory.yml",
    "playbooks/gpu-report/audit.html",
    "plugins/.ruff_cache/CACHEDIR.TAG",
    "plugins/action/__pycache__/_plan.cpython-311.pyc",
    "roles/gpu_host/tasks/.main.yml.swp",
)


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    return Environment("tools", tmp_path_factory.mktemp("tools"))


@pytest.fixture(scope="module")
def archive(tools, tmp_path_factory):
    used = copy_sources(tmp_path_factory.mktemp("checkout"))
    for name in LEFT_BY_USE:
        (used / name).parent.mkdir(parents=True, exist_ok=True)
        (used / name).touch()
    return tools.build(used)


@pytest.fixture(scope="module")
def installed(tools, archive):
    tools.install(archive)
    return tools.collection


def test_it_holds_the_product_and_nothing_else(archive):
    with tarfile.open(archive) as opened:
        names = {member.name for member in opened if not member.isdir()}

    assert names == {"MANIFEST.json", "FILES.json", *(name for name in source_files() if name.startswith(SHIPPED))}
    assert archive.stat().st_size < 2**20


def test_galaxy_imports_it_without_a_warning(tools, archive):
    # Its ansible-lint is slow, and left to `make test-package`.
    assert tools.galaxy_complaints(archive, lint=False) == []


def test_the_pages_of_modules_and_roles_pass_antsibull(tools, installed):
    strictly = ("--validate-collection-refs=self", "--disallow-unknown-collection-refs", "--skip-rstcheck")
    tools.run("antsibull-docs", "lint-collection-docs", "--plugin-docs", *strictly, installed)


def test_the_changelog_is_plain_markdown_and_has_this_version():
    changelog = (CHECKOUT / "CHANGELOG.md").read_text()

    assert f"\n## {yaml.safe_load((CHECKOUT / 'galaxy.yml').read_text())['version']}\n" in changelog
    assert re.findall(r"\\|<\w", changelog) == []


def test_ansible_builder_finds_what_the_controller_needs(tools, installed):
    found = tools.folder / "found.txt"

    tools.run("ansible-builder", "introspect", "--write-pip", found, tools.folder / "collections")

    needed = [line.partition("#")[0].strip() for line in found.read_text().splitlines()]
    assert needed == (CHECKOUT / "requirements.txt").read_text().splitlines()
