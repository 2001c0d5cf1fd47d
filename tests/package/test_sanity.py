"""The installed archive under `ansible-test sanity`."""

import re
import shutil
from pathlib import Path

import pytest
from package.artifact import Environment

# Nearly all checks run under both. The newest takes a library of its pylint from GitHub, and the oldest would only
# repeat the slow import check.
CHECKS = {
    "ansible-oldest": ("--skip-test=import",),
    "ansible-newest": ("--skip-test=pylint",),
}
# Of the oldest's pep8 and pylint. An ignore file would need a line for each source file.
ACCEPTED = (
    r'disallowed-name: Disallowed name "_"',  # Ansible keeps it for translations, of which there are none
    r"E704: ",  # ruff formats a stub on one line, as the newest allows
    r"_audit/engine\.py:.* unused-import",  # importing registers the rules
    r"_model/data\.py:.* unidiomatic-typecheck",  # exact types are meant
    r"_nova_conf/writer\.py:.* bad-exception-cause",  # pylint infers the type wrongly
)


def findings(output):
    return [line for line in output.splitlines() if re.match(r"ERROR: \S+:\d+:\d+: ", line)]


def home_for_ansible_test(environment):
    """It keeps each check's virtual environment there, and takes the script that gives them pip."""
    venv = environment.programs.parent
    (source,) = venv.glob("lib/*/site-packages/ansible_test/_internal/python_requirements.py")
    version = re.search(r"pip='([\d.]+)'", source.read_text())[1]
    home = venv / "home"
    cache = home / ".ansible/test/cache"
    if not cache.exists():
        cache.mkdir(parents=True)
        for pip_settings in (".config", ".pip"):
            (home / pip_settings).symlink_to(Path.home() / pip_settings)
    shutil.copy(Path(__file__).with_name("get_pip.py"), cache / f"get_pip_{version.replace('.', '_')}.py")
    return home


@pytest.mark.parametrize("name", CHECKS)
def test_ansible_test_finds_nothing(name, archive, tmp_path):
    environment, host = Environment(name, tmp_path), Environment("host", tmp_path)
    environment.install(archive)
    (own,) = environment.programs.glob("python3.*")
    targets = [f"--target-python={version}" for version in ("3.9", own.name.removeprefix("python"))]

    ran = environment.run(
        *("ansible-test", "sanity", *targets, *CHECKS[name]),
        cwd=environment.collection,
        check=name == "ansible-newest",
        HOME=str(home_for_ansible_test(environment)),
        PATH=f"{environment.programs}:{host.variables['PATH']}",
    )

    assert 'Running sanity test "compile" on Python 3.9' in ran.stdout
    assert 'Running sanity test "yamllint"' in ran.stdout, ran.stderr  # the last
    assert [line for line in findings(ran.stdout + ran.stderr) if not re.search("|".join(ACCEPTED), line)] == []


def test_galaxy_imports_it_with_its_own_lint(archive, tmp_path):
    assert Environment("tools", tmp_path).galaxy_complaints(archive, lint=True) == []
