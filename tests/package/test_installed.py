"""Each playbook from an installed copy, under the oldest and the newest ansible-core."""

import json
from dataclasses import dataclass, field

import pytest
import yaml
from package.artifact import CHECKOUT, ON_OLDEST_PYTHON, Environment, copy_sources, git

from gpulab import Site

TITAN = "0000:04:00.0"
NOVA_CONF = "/etc/nova/nova.conf"
METRICS = "/var/lib/prometheus/node-exporter/gpufleet-health.prom"
SIZE = {"vcpus": 2, "ram": 2048, "disk": 10}
POOLS = [
    {"name": "a100", "profile": "A100-20C", "where": "numa_node == `0`", "flavors": [{"name": "vgpu", **SIZE}]},
    {"name": "titanx", "profile": "passthrough", "cards": "TITAN X", "flavors": [{"name": "whole", **SIZE}]},
]
CARDS = [{"model": "titan-x", "address": TITAN}, {"model": "a100", "address": "0000:41:00.0"}]


@pytest.fixture
def git_url(tmp_path):
    repository = copy_sources(tmp_path / "repository")
    git(repository, "init", "--quiet")
    git(repository, "add", "--all")
    git(repository, "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "--message=All")
    return f"git+file://{repository}"


def mdevs(host):
    return host.run("ls /sys/bus/mdev/devices").stdout.split()


@dataclass
class Installation:
    ansible: Environment
    site: Site
    python: str
    played: set = field(default_factory=set)

    def play(self, playbook, *arguments):
        self.played.add(playbook)
        variables = json.dumps({"gpu_pools": POOLS})
        return self.ansible.play(self.site, f"gpufleet.compute.{playbook}", "-e", variables, *arguments)

    def report(self, name):
        return yaml.safe_load((self.site.folder.report / name).read_text())

    def statuses(self):
        return [server.status for server in self.site.servers()]


@pytest.fixture(
    params=[
        pytest.param(("ansible-oldest", "archive", *ON_OLDEST_PYTHON.values()), id="archive-oldest"),
        pytest.param(("ansible-newest", "git_url", "/usr/bin/python3"), id="git-newest"),
    ]
)
def installed(request, tmp_path):
    name, source, python = request.param
    ansible = Environment(name, tmp_path)
    before = ansible.run("ansible-playbook", "--syntax-check", "gpufleet.compute.audit", check=False)
    assert "could not be found" in before.stderr, "Another copy would stand in for the installed one."
    ansible.install(request.getfixturevalue(source))
    assert not (ansible.collection / "tests").exists()
    variables = {"ansible_python_interpreter": python}
    hosts = {"ctl1": {"controller": True, "vars": variables}, "gpu1": {"cards": CARDS, "vars": variables}}
    with Site.up({"hosts": hosts}, tmp_path / "site") as site:
        yield Installation(ansible, site, python)


def test_every_playbook_works(installed):
    gpu1 = installed.site.host("gpu1")

    for part in (provision_and_boot, look_at_the_site, repair_and_reinstate, drain_and_maintain, decommission):
        part(installed, gpu1)

    assert gpu1.losses() == []
    assert installed.played == {path.stem for path in CHECKOUT.glob("playbooks/*.yml")}


def provision_and_boot(installed, gpu1):
    installed.play("provision")
    assert set(installed.play("provision", "--diff").changed.values()) == {0}

    created = mdevs(gpu1)
    gpu1.reboot()
    assert len(created) == 2
    assert mdevs(gpu1) == created
    assert f"ExecStart={installed.python} " in gpu1.read("/etc/systemd/system/gpufleet-restore.service")
    gpu1.wait_for_nova()

    (vgpu,), (whole,) = (installed.site.gpus(installed.site.boot(flavor)) for flavor in ("vgpu", "whole"))
    assert (vgpu.name, whole.address) == ("GRID A100-20C", TITAN)


def look_at_the_site(installed, gpu1):
    installed.play("audit", "-e", "gpu_audit_fail_on=warning")

    installed.play("verify")
    assert [each["verdict"] for each in installed.report("verify.json")["guests"]] == ["ok"] * 2

    installed.play("adopt")
    adopted = installed.report("pools/gpu1.yml")["gpu_pools"]
    assert {flavor["name"] for pool in adopted for flavor in pool["flavors"]} == {"vgpu", "whole"}

    installed.play("explain", "-e", "gpu_explain_flavor=whole")
    assert [each["cause"] for each in installed.report("explain.json")["answers"]] == ["pool-full"]

    installed.play("capture")
    assert TITAN in (installed.site.folder.report / "capture-1.json").read_text()

    installed.play("monitor")
    assert f'gpufleet_card_up{{card="{TITAN}"}} 1' in gpu1.read(METRICS)


def repair_and_reinstate(installed, gpu1):
    site, created = installed.site, mdevs(gpu1)
    (server,) = (each for each in site.servers() if each.name == "vgpu")
    (vgpu,) = site.gpus(server)
    site.stop(server)
    gpu1.run(f"echo 1 >/sys/bus/mdev/devices/{vgpu.uuid}/remove")
    installed.play("repair")
    assert mdevs(gpu1) == created
    site.start(server)

    site.delete(*(each for each in site.servers() if each.name == "whole"))
    installed.play("repair", "-e", f"gpu_quarantine={TITAN}", "-e", "gpu_audit_fail_on=never")
    assert TITAN not in gpu1.read(NOVA_CONF)
    installed.play("reinstate", "--limit=gpu1", "-e", f"gpu_reinstate={TITAN}")
    assert site.boot("whole").status == "ACTIVE"


def drain_and_maintain(installed, gpu1):
    installed.play("drain", "--limit=gpu1", "-e", "gpu_drain_moves=stop")
    assert installed.statuses() == ["SHUTOFF"] * 2
    installed.play("resume")
    assert installed.statuses() == ["ACTIVE"] * 2

    tasks = installed.ansible.folder / "patch.yml"
    tasks.write_text(yaml.safe_dump([{"ansible.builtin.copy": {"dest": "/etc/patched", "content": "yes"}}]))
    reboots = gpu1.reboots()
    installed.play("maintain", "-e", "gpu_drain_moves=stop", "-e", f"gpu_maintain_tasks={tasks}")
    assert (gpu1.read("/etc/patched"), gpu1.reboots(), installed.statuses()) == ("yes", reboots + 1, ["ACTIVE"] * 2)


def decommission(installed, gpu1):
    installed.site.delete(*installed.site.servers())
    installed.play("decommission", "--limit=gpu1,ctl1")
    assert mdevs(gpu1) == []
    assert gpu1.driver(TITAN) != "vfio-pci"
    assert TITAN not in gpu1.read(NOVA_CONF)
    gpu1.run(f"test ! -e /etc/gpufleet -a ! -e {METRICS}")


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
