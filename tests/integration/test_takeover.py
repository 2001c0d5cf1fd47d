"""Pools take over sites that were made by hand, under their servers."""

import json

import pytest
import yaml
from integration.provisioning import add_flavor, assert_stops_for, boot, footprint, losses, pool, provision

from gpulab import Site

FIRST, SECOND = "0000:04:00.0", "0000:05:00.0"
BY_HAND = """
[pci]
device_spec = {"vendor_id": "10de", "product_id": "1db4"}
alias = {"name": "v100", "vendor_id": "10de", "product_id": "1db4", "device_type": "type-PCI"}
%s
[filter_scheduler]
enabled_filters = ComputeFilter,PciPassthroughFilter
"""
V100 = pool("v100", "passthrough", "V100")


def host(*addresses, more="", **keys):
    cards = [{"model": "v100", "address": list(addresses), "driver": "vfio-pci"}]
    return {"cards": cards, "nova_conf": BY_HAND % more, **keys}


def problems(site):
    findings = json.loads((site.folder.report / "audit.json").read_text())["findings"]
    return [each for each in findings if each["severity"] == "error"]


class TestWithoutPlacement:
    @pytest.fixture(scope="class")
    def site(self, tmp_path_factory):
        hosts = {"gpu1": host(FIRST, SECOND, controller=True), "gpu2": host(FIRST, SECOND)}
        with Site.up({"hosts": hosts}, tmp_path_factory.mktemp("site")) as site:
            add_flavor(site, "v100", {"pci_passthrough:alias": "v100:1"})
            yield site
            assert losses(site) == []

    @pytest.fixture(scope="class")
    def server(self, site):
        return boot(site, "v100")

    def test_a_machine_with_two_inventory_names_is_refused(self, site, tmp_path):
        variables = yaml.safe_load(site.folder.inventory.read_text())["all"]["hosts"]["gpu2"]
        hosts = {"gpu2-again": variables | {"gpu_pools": [pool("quarter", "V100-4Q", [FIRST, SECOND])]}}
        inventory = {"gpu_compute": {"hosts": hosts, "vars": {"gpu_pools": [V100]}}}
        (tmp_path / "more.yml").write_text(yaml.safe_dump(inventory))

        run = site.playbook("gpufleet.compute.provision", f"--inventory={tmp_path}/more.yml", "--check")

        assert run.rc
        assert "gpu2 and gpu2-again are both the compute node gpu2.lab.test" in run.output, run.output

    def test_another_class_is_refused(self, site, server):
        before = footprint(site)

        run = provision(site, [V100 | {"resource_class": "CUSTOM_V100"}], "--check", gpu_nova_pci_in_placement=True)

        assert_stops_for(run, server)
        assert "`resource_class: CUSTOM_PCI_10DE_1DB4`" in run.output
        assert footprint(site) == before

    def test_the_servers_can_still_move_and_unshelve(self, site, server):
        offloaded = site.shelve(boot(site, "v100"))

        run = provision(site, [V100])

        assert run.rc == 0, run.output
        assert "pci_in_placement = true" in site.host("gpu1").read("/etc/nova/nova.conf")
        moved = site.migrate(server)
        assert moved.hypervisor != server.hypervisor
        assert len(site.gpus(site.unshelve(offloaded))) == 1
        if moved.hypervisor.startswith("gpu1"):
            moved = site.migrate(moved)
        site.fail_host("gpu2")
        assert site.evacuate(moved).hypervisor == "gpu1.lab.test"
        assert len(site.gpus(moved)) == 1
        assert problems(site) == []


class TestWithReportingAlone:
    """nova-compute reports its cards, and the scheduler does not ask Placement for them."""

    @pytest.fixture(scope="class")
    def site(self, tmp_path_factory):
        hosts = {"gpu1": host(FIRST, SECOND, more="report_in_placement = true", controller=True)}
        with Site.up({"hosts": hosts}, tmp_path_factory.mktemp("site")) as site:
            run = provision(site, [V100], gpu_nova_pci_in_placement=False)
            assert run.rc == 0, run.output
            yield site
            assert losses(site) == []

    def test_a_boot_on_a_card_that_was_held_does_not_fail(self, site):
        servers = [boot(site, "v100"), boot(site, "v100")]
        site.host("gpu1").update_resources()
        pools = [pool("quarter", "V100-4Q", FIRST), V100]

        run = provision(site, pools, gpu_nova_pci_in_placement=False)

        [holder] = [each for each in servers if site.gpus(each)[0].address == FIRST]
        site.delete(holder)
        site.host("gpu1").update_resources()
        assert [gpu.address for gpu in site.gpus(boot(site, "v100"))] == [FIRST]
        assert_stops_for(run, holder)

    @pytest.mark.parametrize(
        ("model", "tags"), [("nvme", {"resource_class": "CUSTOM_NVME"}), ("nic", {"physical_network": "provider"})]
    )
    def test_a_device_at_a_pulled_gpus_address_keeps_its_line(self, site, model, tags):
        gpu1, line = site.host("gpu1"), json.dumps({"address": SECOND, **tags})
        site.delete(*site.servers())
        gpu1.remove_card(SECOND)
        gpu1.add_card(model, SECOND)
        others = [each for each in gpu1.read("/etc/nova/nova.conf").splitlines() if SECOND not in each]
        gpu1.write("/etc/nova/nova.conf", "\n".join([*others, "[pci]", f"device_spec = {line}", ""]))
        gpu1.run("systemctl restart nova-compute")

        run = provision(site, [V100], gpu_nova_pci_in_placement=False, gpu_audit_fail_on="never")

        assert line in gpu1.read("/etc/nova/nova.conf")
        assert run.rc == 0, run.output
