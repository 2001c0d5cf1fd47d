"""Guests under real Nova, on the settings that Kolla-Ansible and Kayobe render, through the life of a pool.

Under Kolla-Ansible the run calls the deployer itself. Under Kayobe the test runs each command that a run prints.
The first site has an alias that is no pool's, so PCI in Placement stays off there. The second gets it.
"""

import json
import os
import re
import subprocess

import pytest
from deployers.judge import nova_reads
from deployers.kayobe import RELEASES, Kayobe
from deployers.kolla_ansible import KollaAnsible
from deployers.kolla_containers import NODE_CONFIG_DIRECTORY, install_engine, restart_containers, write_program
from unit.deployers.orders import BY_IDS, NIC, QAT, line

from gpulab import Site

TITAN_CARD, T4_CARD = "0000:04:00.0", "0000:3b:00.0"
CARDS = [
    {"model": "titan-x", "address": TITAN_CARD},
    {"model": "t4", "address": T4_CARD},
    {"model": "nic", "address": "0000:5e:00.0", "vfs": 1},
]
DEVICES = f"[pci]\n{line('device_spec', NIC)}{line('passthrough_whitelist', BY_IDS)}"
SIZE = {"vcpus": 1, "ram": 512, "disk": 1}
TITAN = {"name": "titan", "profile": "passthrough", "cards": "10de:17c2", "flavors": [{"name": "titan", **SIZE}]}
MOST_ROUNDS = 4


def t4(profile):
    return {"name": "t4", "profile": profile, "flavors": [{"name": "t4", **SIZE}]}


class Cloud:
    def __init__(self, site, deployer, folder):
        self.site, self.reports = site, folder / "reports"
        self.has_own_alias = deployer == "kolla"
        self.shared = DEVICES + (line("alias", QAT) if self.has_own_alias else "")
        (folder / "kolla").mkdir()
        self.kolla = KollaAnsible(folder / "kolla").prepare(control=["ctl1"], compute=["gpu1"], enable_cells=True)
        self.program = folder / "bin" / ("kayobe" if deployer == "kayobe" else "kolla-ansible")
        write_program(self.program, site, self.kolla)
        self.variables = {"gpu_nova_deployer": deployer, "gpu_report_dir": str(self.reports)}
        if deployer == "kayobe":
            kayobe = Kayobe(max(RELEASES), self.kolla).prepare()
            self.inputs = kayobe.layers[1] / "kolla/config"
            (self.inputs / "nova.conf").write_text(self.shared)
            kayobe.generate()
        else:
            self.inputs = self.kolla.config
            (self.inputs / "nova.conf").write_text(self.shared)
            self.variables |= {
                "gpu_nova_deployer_apply": True,
                "gpu_nova_deployer_program": str(self.program),
                "gpu_nova_deployer_args": f"-i {self.kolla.inventory}",
            }
        self.kolla.render_all()
        install_engine(site)
        restart_containers(site, self.kolla)

    def playbook(self, name, pools):
        variables = self.variables | {"gpu_pools": pools, "gpu_nova_deployer_dir": str(self.inputs)}
        run = self.site.playbook(f"gpufleet.compute.{name}", variables=variables, echo=True)
        assert run.rc == 0, run.output
        assert "kolla-secret" not in run.output
        assert "libvirt could not be asked" not in run.output
        return run

    def provision(self, *pools):
        """Returns the hosts of each call of the deployer."""
        calls = self.program.with_name("calls")
        calls.write_text("")
        for _ in range(MOST_ROUNDS):
            commands = re.findall(r"Apply the inputs in \S+ with `(.*?)`", self.playbook("provision", pools).output)
            if not commands:
                return re.findall(r"--limit (\S+)", calls.read_text())
            assert not self.variables.get("gpu_nova_deployer_apply"), commands
            for command in dict.fromkeys(commands):
                path = f"{self.program.parent}:{os.environ['PATH']}"
                subprocess.run(command, shell=True, check=True, env=os.environ | {"PATH": path})
        pytest.fail(f"The hosts are still pending after {MOST_ROUNDS} rounds.")

    def boot(self, flavor):
        server = self.site.boot(flavor)
        assert server.status == "ACTIVE", server.fault
        return server

    def reads(self, host, program):
        return nova_reads(self.kolla.rendered(host)[program])

    def errors(self, *pools):
        self.playbook("audit", pools)
        findings = json.loads((self.reports / "audit.json").read_text())["findings"]
        return [finding for finding in findings if finding["severity"] == "error"]


@pytest.fixture(params=["kolla", "kayobe"])
def cloud(request, tmp_path_factory):
    hosts = {"ctl1": {"controller": True}, "gpu1": {"cards": CARDS}}
    with Site.up({"hosts": hosts}, tmp_path_factory.mktemp("site")) as site:
        yield Cloud(site, request.param, tmp_path_factory.mktemp(request.param))


def test_guests_get_their_gpus_through_a_first_run_a_profile_change_and_a_removal(cloud):
    site = cloud.site

    assert cloud.provision(TITAN, t4("T4-8Q")) == ["gpu1", "ctl1"]
    whole, sliced = cloud.boot("titan"), cloud.boot("t4")
    assert [gpu.address for gpu in site.gpus(whole)] == [TITAN_CARD]
    assert [(gpu.address, gpu.type) for gpu in site.gpus(sliced)] == [(T4_CARD, "nvidia-233")]
    assert cloud.reads("ctl1", "nova-super-conductor").conf.filter_scheduler.pci_in_placement != cloud.has_own_alias
    assert cloud.errors(TITAN, t4("T4-8Q")) == []
    assert f"{NODE_CONFIG_DIRECTORY}/nova-super-conductor/nova.conf" in (cloud.reports / "snapshot.json").read_text()

    site.delete(sliced)
    assert cloud.provision(TITAN, t4("T4-4Q")) == ["gpu1", "gpu1"]
    sliced = cloud.boot("t4")
    assert [(gpu.address, gpu.type) for gpu in site.gpus(sliced)] == [(T4_CARD, "nvidia-232")]
    assert cloud.reads("gpu1", "nova-compute").mdev_types == {"nvidia-232": [T4_CARD]}
    assert site.reboot(whole).status == "ACTIVE"

    site.delete(whole, sliced)
    cloud.provision(*(pool | {"state": "absent"} for pool in (TITAN, t4("T4-4Q"))))
    compute, api = cloud.reads("gpu1", "nova-compute"), cloud.reads("ctl1", "nova-api")
    assert (compute.device_specs, compute.mdev_types) == ([NIC], {})
    assert set(compute.aliases) == set(api.aliases) == ({"qat"} if cloud.has_own_alias else set())
    assert not {"titan", "t4"} & {flavor.name for flavor in site.cloud.compute.flavors()}
    assert (cloud.inputs / "nova.conf").read_text() == cloud.shared
    assert site.host("gpu1").losses() == []
