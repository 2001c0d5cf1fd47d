"""Hosts whose Nova another tool runs: in a pod, or from packages with files that the tool writes."""

import pytest

from gpulab import Site

CONF = "/etc/nova/nova.conf"
UNITS = "/usr/lib/systemd/system"
POD = """[Service]
Environment=OPENBLAS_NUM_THREADS=1 PYTHONWARNINGS=ignore
ExecStart=/usr/bin/unshare --mount /bin/sh -c 'mount --bind /opt/pod /etc/nova && exec /usr/bin/nova-compute'
TimeoutStopSec=3
"""


def pools(profile):
    flavors = [{"name": profile, "vcpus": 1, "ram": 512, "disk": 1}]
    return [{"name": profile.lower(), "profile": profile, "flavors": flavors}]


@pytest.fixture
def site(tmp_path):
    hosts = {"ctl1": {"controller": True}, "gpu1": {"cards": [{"model": "t4", "address": "0000:3b:00.0"}]}}
    with Site.up({"hosts": hosts}, tmp_path / "site") as site:
        yield site


def test_a_card_changes_only_once_a_nova_in_a_pod_has_let_it_go(site):
    host = site.host("gpu1")

    def provision(profile, **variables):
        run = site.playbook("gpufleet.compute.provision", variables={"gpu_pools": pools(profile), **variables})
        return run.output

    def start_pod(settings):
        host.write("/opt/pod/nova.conf", f"{plain}\n{(site.folder.path / 'report/nova' / settings).read_text()}")
        host.run("systemctl restart pod")
        host.wait_for_nova()

    # As under Kubernetes, the process sees other files than the host does.
    plain = host.read(CONF)
    provision("T4-8Q")
    host.write(f"{UNITS}/pod.service", POD)
    host.run("systemctl stop nova-compute && mkdir -p /opt && cp -a /etc/nova /opt/pod")
    host.write(CONF, plain)
    host.run(f"mv {UNITS}/nova-compute.service /root/")
    host.forget_writes()

    output = provision("T4-4Q", gpu_nova_deployer="files")
    assert host.changes() == [], output
    assert "nova-compute was not found on it" in output

    # A unit that a package has left behind says nothing about the pod.
    host.run(f"mv /root/nova-compute.service {UNITS}/ && systemctl start pod")
    host.wait_for_nova()
    output = provision("T4-4Q")
    assert (host.changes(), host.read(CONF)) == ([], plain), output
    assert "gpu1.first.conf" in output

    start_pod("gpu1.first.conf")
    provision("T4-4Q")
    start_pod("gpu1.conf")
    output = provision("T4-4Q")
    assert [gpu.name for gpu in site.gpus(site.boot("T4-4Q"))] == ["GRID T4-4Q"], output
    assert (host.losses(), host.read(CONF)) == ([], plain)


SETTINGS = "[DEFAULT]\ndebug = false\n"
JUJU = "# [ WARNING ]\n# Configuration file maintained by Juju. Local changes may be overwritten.\n"
PUPPET = "/opt/puppetlabs/puppet/cache/state/state.yaml"
TRACES = {
    "juju": {CONF: JUJU + SETTINGS},
    "puppet": {PUPPET: "---\nNova_config[DEFAULT/debug]:\n  :checked: 2026-01-05 10:00:00 +00:00\n"},
    "osa": {"/etc/ansible/facts.d/openstack_ansible.fact": "[nova]\ninstall_method = distro\n"},
    "plain": {PUPPET: "---\nFile[/etc/motd]:\n  :checked: 2026-01-05 10:00:00 +00:00\n"},
}


def test_a_file_that_another_tool_writes_is_edited_only_where_packages_is_named(make_site):
    unit = {f"{UNITS}/nova-compute.service": f"[Service]\nExecStart=/usr/bin/nova-compute --config-file={CONF}\n"}
    cards = [{"model": "titan-x", "address": "0000:04:00.0"}]
    site = make_site(**{name: {"cards": cards, "files": {CONF: SETTINGS} | unit | own} for name, own in TRACES.items()})

    def provision(**variables):
        pool = {"name": "titan", "profile": "passthrough", "cards": "10de:17c2"}
        variables |= {"gpu_pools": [pool], "gpu_nova_version": "31.1.0"}
        run = site.playbook("gpufleet.compute.provision", variables=variables)
        assert run.rc == 0, run.output
        return run.output, {name for name, host in site.hosts.items() if "device_spec" in host.read(CONF)}

    output, edited = provision()
    assert edited == {"plain"}
    for name in ("juju", "puppet", "osa"):
        assert f"Apply nova/{name}.conf" in output
        assert "device_spec" in (site.folder.path / f"report/nova/{name}.conf").read_text()

    assert provision(gpu_nova_deployer="packages")[1] == set(TRACES)
