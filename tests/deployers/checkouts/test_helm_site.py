"""A site whose Nova runs in pods, on the GPU settings that the real charts render, from a first run to its last."""

import json
import re

import pytest
from deployers.checkouts.charts import Atmosphere, OpenStackHelm
from deployers.judge import nova_reads
from deployers.lab_nova import with_gpu_sections
from integration.deployments import wait_for_api
from integration.pods import Pod, give_the_images_version, move_libvirt_into_a_pod
from unit.deployers.orders import QAT

from gpulab import Site

HOSTS = {
    "ctl1": {"controller": True},
    "gpu1": {"cards": [{"model": "t4", "address": "0000:3b:00.0"}]},
    "gpu2": {"cards": [{"model": "titan-x", "address": "0000:04:00.0"}]},
}
CONTROL_PROGRAMS = ("placement-api", "nova-conductor", "nova-scheduler", "nova-api")
THEIR_VALUES = f"""
endpoints: {{oslo_cache: {{auth: {{memcache_secret_key: else-new-each-time}}}}}}
conf:
  nova:
    pci:
      alias: '{json.dumps(QAT)}'
  overrides:
    nova_compute:
      hosts:
        - {{name: net1, conf: {{nova: {{cinder: {{password: input-secret}}}}}}}}
"""
# Atmosphere's filter comes with its image. It lets every host pass for a server that is in no group.
FILTER = """from nova.scheduler import filters

class FailureDomainFilter(filters.BaseHostFilter):
    def host_passes(self, host_state, spec_obj):
        return True
"""


def pool(name, profile, cards, **more):
    flavors = [{"name": name, "vcpus": 1, "ram": 512, "disk": 1}]
    return {"name": name, "profile": profile, "cards": cards, "flavors": flavors, **more}


TITAN = pool("titan", "passthrough", "10de:17c2")
EIGHT, FOUR = pool("eight", "T4-8Q", "10de:1eb8"), pool("four", "T4-4Q", "10de:1eb8")


class Operator:
    """Runs a playbook, then each command that it prints, and lets the pods follow their Secrets."""

    def __init__(self, site, cluster):
        self.site, self.cluster = site, cluster
        # OpenStack-Helm's control plane stands for one that has no host to read, and so is exported.
        is_exported = cluster.name == "openstack_helm"
        control = site.host("ctl1")
        self.pods = [Pod(control, program, has_traces=not is_exported) for program in CONTROL_PROGRAMS]
        control.write("/usr/bin/nova_scheduler_filters/failure_domain_filter.py", FILTER)
        give_the_images_version(control, control.run("nova-manage --version").stdout.strip())
        for name in ("gpu1", "gpu2"):
            self.pods.append(Pod(site.host(name), "nova-compute"))
            move_libvirt_into_a_pod(site.host(name))
        cluster.install(THEIR_VALUES)
        if is_exported:
            cluster.export()
        self.update_secrets()
        self.restart(self.pods)

    def run(self, playbook, pools, *arguments):
        variables = {**self.cluster.variables, "gpu_pools": pools}
        run = self.site.playbook(f"gpufleet.compute.{playbook}", *arguments, variables=variables, echo=True)
        assert run.rc == 0, run.output
        assert "-secret" not in run.output
        return run.output

    def deploy(self, output):
        """Returns the pods whose Secrets have changed."""
        for command in dict.fromkeys(re.findall(r"Apply the inputs in \S+ with `(.*?)`", output)):
            self.cluster.run(command)
        return self.update_secrets()

    def finish(self, playbook, pools, *arguments):
        """Returns how often the charts had to be deployed."""
        for rounds in range(4):
            output = self.run(playbook, pools, *arguments)
            if "Pending:" not in output:
                return rounds
            self.restart(self.deploy(output))
        pytest.fail(output)

    def update_secrets(self):
        rendered = ((pod, self.cluster.file_of(pod.program, pod.host.name)) for pod in self.pods)
        return [pod for pod, text in rendered if pod.update_secret(with_gpu_sections(pod.first_settings, text))]

    def restart(self, pods):
        for pod in pods:
            pod.restart()
        wait_for_api(self.site)
        for name in ("gpu1", "gpu2"):
            self.site.host(name).wait_for_nova()

    def gpus_of_a_guest(self, flavor):
        server = self.site.boot(flavor)
        assert server.status == "ACTIVE", server.fault
        names = [gpu.name for gpu in self.site.gpus(server)]
        self.site.delete(server)
        return names


@pytest.fixture(params=[OpenStackHelm, Atmosphere])
def operator(request, checkout, tmp_path):
    cluster = request.param(checkout, tmp_path / "cluster")
    with Site.up({"hosts": HOSTS}, tmp_path / "site") as site:
        yield Operator(site, cluster)
        assert [host.losses() for host in site.hosts.values()] == [[], [], []]


def test_guests_boot_through_a_first_run_a_profile_change_and_a_removal(operator):
    site, cluster, gpu1 = operator.site, operator.cluster, operator.site.host("gpu1")
    assert operator.finish("provision", [TITAN, EIGHT], "--diff", "-e", "gpu_nova_pci_in_placement=true") == 2
    assert operator.gpus_of_a_guest("eight") == ["GRID T4-8Q"]
    assert "TITAN X" in operator.gpus_of_a_guest("titan")[0]
    assert set(nova_reads(cluster.file_of("nova-api")).aliases) == {"qat", "titan"}

    # The card changes only once the pod has let it go, and not while its Secret alone is new.
    pools, limit = [TITAN, FOUR, {**EIGHT, "state": "absent"}], ("--limit", "gpu1,ctl1")
    gpu1.forget_writes()
    gpu2s_file = cluster.file_of("nova-compute", "gpu2")
    (pod,) = operator.deploy(operator.run("provision", pools, *limit))
    assert "have not restarted" in operator.run("provision", pools, *limit)
    assert gpu1.changes() == []
    operator.restart([pod])
    assert operator.finish("provision", pools, *limit) == 1
    assert operator.gpus_of_a_guest("four") == ["GRID T4-4Q"]
    assert cluster.file_of("nova-compute", "gpu2") == gpu2s_file

    # A run with --limit keeps the flavors of an absent pool, so this one must still name it.
    pools = [{**TITAN, "state": "absent"}, *pools[1:]]
    operator.finish("provision", pools)
    assert nova_reads(cluster.file_of("nova-compute", "gpu2")).device_specs == []
    assert set(nova_reads(cluster.file_of("nova-api")).aliases) == {"qat"}
    assert operator.gpus_of_a_guest("four") == ["GRID T4-4Q"]

    operator.run("audit", pools)
    audit = json.loads((site.folder.path / "report/audit.json").read_text())
    assert (audit["findings"], audit["skipped"]) == ([], [])

    operator.finish("decommission", pools, "--limit", "gpu1,gpu2,ctl1")
    (own_file,) = cluster.inputs.rglob("gpufleet-nova.y*ml")
    assert "gpu1" not in own_file.read_text()
    assert list(site.cloud.compute.flavors()) == []
