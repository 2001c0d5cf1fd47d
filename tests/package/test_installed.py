"""Each playbook from an installed copy, under the oldest and the newest ansible-core."""

import json

import pytest
import yaml
from package.artifact import ON_OLDEST_PYTHON, Environment, copy_sources, git

from gpulab import Site

SIZE = {"vcpus": 2, "ram": 2048, "disk": 10}
POOLS = [
    {"name": "a100", "profile": "A100-20C", "where": "numa_node == `0`", "flavors": [{"name": "vgpu", **SIZE}]},
    {"name": "titanx", "profile": "passthrough", "cards": "TITAN X", "flavors": [{"name": "whole", **SIZE}]},
]
CARDS = [{"model": "titan-x", "address": "0000:04:00.0"}, {"model": "a100", "address": "0000:41:00.0"}]


@pytest.fixture
def git_url(tmp_path):
    repository = copy_sources(tmp_path / "repository")
    git(repository, "init", "--quiet")
    git(repository, "add", "--all")
    git(repository, "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "--message=All")
    return f"git+file://{repository}"


def mdevs(host):
    return host.run("ls /sys/bus/mdev/devices").stdout.split()


@pytest.mark.parametrize(
    ("name", "source", "python"),
    [
        pytest.param("ansible-oldest", "archive", ON_OLDEST_PYTHON, id="archive-oldest"),
        pytest.param("ansible-newest", "git_url", {"ansible_python_interpreter": "/usr/bin/python3"}, id="git-newest"),
    ],
)
def test_every_playbook_works(name, source, python, request, tmp_path):
    ansible = Environment(name, tmp_path)
    before = ansible.run("ansible-playbook", "--syntax-check", "gpufleet.compute.audit", check=False)
    assert "could not be found" in before.stderr, "Another copy would stand in for the installed one."
    ansible.install(request.getfixturevalue(source))
    assert not (ansible.collection / "tests").exists()
    hosts = {"ctl1": {"controller": True, "vars": python}, "gpu1": {"cards": CARDS, "vars": python}}

    with Site.up({"hosts": hosts}, tmp_path / "site") as site:
        gpu1, report = site.host("gpu1"), site.folder.report

        def play(playbook, *arguments):
            return ansible.play(
                site, f"gpufleet.compute.{playbook}", "-e", json.dumps({"gpu_pools": POOLS}), *arguments
            )

        play("provision")
        assert set(play("provision", "--diff").changed.values()) == {0}

        created = mdevs(gpu1)
        gpu1.reboot()
        assert len(created) == 2
        assert mdevs(gpu1) == created
        unit = gpu1.read("/etc/systemd/system/gpufleet-restore.service")
        assert f"ExecStart={python['ansible_python_interpreter']} " in unit
        gpu1.wait_for_nova()

        servers = [site.boot(flavor) for flavor in ("vgpu", "whole")]
        (vgpu,), (whole,) = map(site.gpus, servers)
        assert (vgpu.name, whole.address) == ("GRID A100-20C", "0000:04:00.0")
        play("audit", "-e", "gpu_audit_fail_on=warning")

        site.stop(servers[0])
        gpu1.run(f"echo 1 >/sys/bus/mdev/devices/{vgpu.uuid}/remove")
        play("repair")
        assert mdevs(gpu1) == created
        site.start(servers[0])

        play("verify")
        assert [each["verdict"] for each in json.loads((report / "verify.json").read_text())["guests"]] == ["ok"] * 2

        play("adopt")
        adopted = yaml.safe_load((report / "pools/gpu1.yml").read_text())["gpu_pools"]
        assert {flavor["name"] for pool in adopted for flavor in pool["flavors"]} == {"vgpu", "whole"}
        assert gpu1.losses() == []


def test_only_a_where_needs_jmespath(archive, tmp_path):
    ansible = Environment("ansible-newest", tmp_path)
    ansible.install(archive)
    (tmp_path / "jmespath.py").write_text("raise ImportError")

    with Site.up({"cloud": False, "hosts": {"gpu1": {"cards": CARDS}}}, tmp_path / "site") as site:
        check = ("ansible-playbook", "-i", site.folder.inventory, "--check", "gpufleet.compute.provision", "-e")
        with_where, without = (
            ansible.run(*check, json.dumps({"gpu_pools": [pool]}), check=False, PYTHONPATH=str(tmp_path))
            for pool in POOLS
        )

    assert "Failed to import the required Python library (jmespath)" in with_where.stdout
    assert without.returncode == 0, without.stdout
