"""Release 0.2.0 provisions a site, guests boot on it, and then the installed collection is replaced by this one."""

import json
from dataclasses import dataclass

import pytest
from integration.deployments import CONF, CONTROL_PROGRAMS, kolla_sources, run_kolla_merges, wait_for_api
from package.artifact import Environment
from package.release_0_2_0 import STORED
from unit.released.comparison import differences

from gpulab import Site

FLAVORS = ("whole", "mdev", "mig", "vendor-vfio", "vf")
QUARANTINED = "0000:05:00.0"
BOUND_TO_CHANGE = (".taken", ".boot_unit.code")  # a time, and the checksum of the code that runs at boot


@dataclass
class Operator:
    site: Site
    ansible: Environment
    arguments: tuple = ()

    def play(self, playbook, *arguments):
        name = f"gpufleet.compute.{playbook}" if isinstance(playbook, str) else playbook
        return self.ansible.play(self.site, name, "-e", f"@{STORED}/variables.yml", *self.arguments, *arguments)

    def report(self, name):
        return json.loads((self.site.folder.report / name).read_text())

    def boot_guests(self):
        assert [self.site.boot(flavor).status for flavor in FLAVORS] == ["ACTIVE"] * len(FLAVORS)


def state_of(site):
    """All that an upgrade must leave as it is."""
    placement = site.cloud.placement
    return {
        "settings": {name: host.read(CONF) for name, host in site.hosts.items()},
        "starts": {name: host.starts() for name, host in site.hosts.items()},
        "changes to cards": site.host("gpu1").changes(),
        "guests": {server.name: (server.status, site.gpus(server)) for server in site.servers()},
        "flavors": {each.name: (each.id, each.is_public, each.extra_specs) for each in site.cloud.list_flavors(True)},
        "providers": {
            provider.id: [
                placement.get(f"/resource_providers/{provider.id}/{part}", microversion="1.6").json()[part]
                for part in ("inventories", "traits")
            ]
            for provider in placement.resource_providers()
        },
    }


def findings(operator):
    return {(each["id"], each["subject"]) for each in operator.report("audit.json")["findings"]}


@pytest.fixture(scope="class")
def operator(old_sources, tmp_path_factory):
    ansible = Environment("ansible-newest", tmp_path_factory.mktemp("ansible"))
    ansible.install(old_sources)
    assert not (ansible.collection / "playbooks/drain.yml").exists()
    with Site.up(STORED / "site.yml", tmp_path_factory.mktemp("site")) as site:
        yield Operator(site, ansible)
        assert site.host("gpu1").losses() == []


class TestUnderPackages:
    """The tests share a site, in order."""

    @pytest.fixture(scope="class")
    def before(self, operator, archive):
        operator.play("provision")
        operator.boot_guests()
        operator.play("repair", "-e", f"gpu_quarantine={QUARANTINED}")
        operator.play(STORED / "playbook.yml")
        reports = {name: operator.report(name) for name in ("results.json", "verify.json")}
        found = {"state": state_of(operator.site), "findings": findings(operator), **reports}
        operator.ansible.install(archive)
        return found

    def test_provisioning_renews_only_the_code_that_runs_at_boot(self, operator, before):
        assert operator.play("provision").changed == {"ctl1": 0, "gpu1": 1}
        assert state_of(operator.site) == before["state"]
        assert findings(operator) == before["findings"] == {("card-quarantined", QUARANTINED)}

    def test_a_user_s_playbook_changes_nothing_and_gets_the_same_results(self, operator, before):
        assert operator.play(STORED / "playbook.yml").changed == {"ctl1": 0, "gpu1": 0}
        assert state_of(operator.site) == before["state"]
        for name in ("results.json", "verify.json"):
            changes = differences(before[name], operator.report(name))
            assert [each for each in changes if not each.split()[0].endswith(BOUND_TO_CHANGE)] == []

    def test_after_a_reboot_each_guest_starts_on_the_gpu_that_it_had(self, operator, before):
        site = operator.site
        servers = [site.stop(server) for server in site.servers()]
        site.host("gpu1").reboot()
        site.host("gpu1").wait_for_nova()
        for server in servers:
            site.start(server)
        assert state_of(site)["guests"] == before["state"]["guests"]

    def test_the_quarantined_card_can_be_reinstated(self, operator, before):
        site = operator.site
        site.delete(*(server for server in site.servers() if server.name == "whole"))

        operator.play("reinstate", "--limit=gpu1", "-e", f"gpu_reinstate={QUARANTINED}")

        assert QUARANTINED in [gpu.address for server in site.boot_many("whole", 2) for gpu in site.gpus(server)]


class TestUnderKolla:
    PROGRAMS = (("gpu1", ("nova-compute",)), ("ctl1", CONTROL_PROGRAMS))

    def test_the_blocks_in_the_inputs_need_no_new_deployment(self, operator, archive, tmp_path):
        site, config = operator.site, tmp_path / "config"
        operator.arguments = ("-e", "gpu_nova_deployer=kolla", "-e", f"gpu_nova_deployer_dir={config}")
        template, section, own_lines = site.host("gpu1").read(CONF).rpartition("[pci]\n")
        (config / "nova").mkdir(parents=True)
        (config / "nova/nova-compute.conf").write_text(section + own_lines)
        (tmp_path / "gpu1.j2").write_text(template)
        (tmp_path / "ctl1.j2").write_text(site.host("ctl1").read(CONF))
        for name, programs in self.PROGRAMS:
            assert f"--limit {name}" in operator.play("provision").output
            self.deploy(site, tmp_path, name, programs)
        operator.play("provision")
        operator.boot_guests()
        inputs, state = self.inputs(config), state_of(site)
        assert all("# BEGIN gpufleet.compute" in inputs[name] for name in ("gpu1/nova-compute.conf", "nova-api.conf"))

        operator.ansible.install(archive)

        assert "kolla-ansible reconfigure" not in operator.play("provision").output
        assert (self.inputs(config), state_of(site)) == (inputs, state)

    @staticmethod
    def inputs(config):
        return {str(path.relative_to(config / "nova")): path.read_text() for path in config.glob("nova/**/*.conf")}

    @staticmethod
    def deploy(site, folder, name, programs):
        """With Kolla's own merge. The lab's services on one host share a file."""
        sources = dict.fromkeys(source for program in programs for source in kolla_sources(program))
        run_kolla_merges(site, folder, name, {CONF: [f"{folder}/{name}.j2", *sources]})
        site.host(name).run("systemctl restart " + ("openstack-nova-compute" if name == "gpu1" else " ".join(programs)))
        site.host("gpu1").wait_for_nova()
        wait_for_api(site)
