"""Runs that call a deployer, which merges with Kolla-Ansible's own merge_configs and restarts real Nova.

A script stands in for `kolla-ansible`, and another for the container engine.
"""

import sys
from pathlib import Path

import pytest
import yaml
from integration.deployments import KOLLA, kolla_sources

from gpulab import Site

NIC = 'device_spec = {"address": "0000:5e:00.1", "physical_network": "physnet1"}'
BY_IDS = 'passthrough_whitelist = {"vendor_id": "10de", "product_id": "17c2"}'
SHARED = f"[pci]\n{NIC}\n{BY_IDS}\n\n[barbican]\nunused_password = input-secret\n"
PROGRAMS = {"gpu1": ["nova-compute"], "ctl1": ["nova-conductor", "nova-scheduler", "nova-api"]}
SIZE = {"vcpus": 1, "ram": 512, "disk": 1}
POOLS = [
    {"name": "titan", "profile": "passthrough", "cards": "10de:17c2", "flavors": [{"name": "titan", **SIZE}]},
    {"name": "t4", "profile": "T4-8Q", "flavors": [{"name": "t4", **SIZE}]},
]
SMALLER = [POOLS[0], POOLS[1] | {"profile": "T4-4Q"}]

# A container is a unit in a mount namespace, which sees the copy of Kolla's file that was made as it started.
PODMAN = r"""#!/bin/bash
set -e
case $1 in
run)
    mkdir -p "/etc/kolla/$2"
    [ -e "/etc/kolla/$2/nova.conf" ] || cp /etc/nova/nova.conf "/etc/kolla/$2/"
    cp "/etc/kolla/$2/nova.conf" "/run/$2.conf"
    exec unshare --mount sh -c 'mount --bind "/run/$0.conf" /etc/nova/nova.conf && exec "/usr/bin/$0" "$@"' "${@:2}" ;;
container)
    if [ "$5" = nova_libvirt ] || systemctl -q is-active "openstack-${5//_/-}"; then echo true; else echo false; fi ;;
exec)
    echo "$4 $5" >>/run/podman.log
    [ "$4" != nova_libvirt ] || exec "${@:5}"
    exec nsenter --mount --root --target "$(systemctl show --value -p MainPID "openstack-${4//_/-}")" "${@:5}" ;;
esac
"""
# As the real one, it runs the ansible-playbook of its own virtual environment.
KOLLA_ANSIBLE = r"""#!/bin/bash
echo "$*" >>"$7/calls"
exec ansible-playbook "$7/reconfigure.yml" -e "node_custom_config=$7/config" -e "@$7/globals.yml" "${@:4:2}" "${@:8}"
"""
FAILURE = "No space left. rabbit://nova:url-secret@ctl1 refused {{ {'password': 'json-secret'} | to_json }} file-secret"
DOCKER = "#!/bin/sh\necho 'Error response from daemon: No such container' >&2\nexit 1\n"


def containers(host):
    files = {"/usr/local/lib/podman": PODMAN, "/usr/local/lib/docker": DOCKER}
    for program in PROGRAMS[host]:
        start = f"/bin/bash /usr/local/lib/podman run {program}"
        drop_in = f"/etc/systemd/system/openstack-{program}.service.d/container.conf"
        files[drop_in] = f"[Service]\nExecStart=\nExecStart={start}\n"
    return files


def reconfigure_play(folder, host):
    """The merges have the files that Kolla's roles list. The lab's nova.conf stands in for their template."""
    merges = (
        {"sources": [f"{folder}/{host}.j2", *kolla_sources(program)], "dest": f"/etc/kolla/{program}/nova.conf"}
        for program in PROGRAMS[host]
    )
    units = [f"openstack-{program}" for program in PROGRAMS[host]]
    tasks = [
        {"name": "Pull the images", "fail": {"msg": FAILURE}, "when": "fault == 'fails'"},
        *({"merge_configs": merge} for merge in merges),
        {"command": {"argv": ["systemctl", "restart", *units]}, "when": "fault != 'restarts nothing'"},
    ]
    return {"hosts": host, "gather_facts": False, "tasks": tasks}


class Deployment:
    def __init__(self, site, folder):
        self.site, self.folder, self.config, self.calls = site, folder, folder / "config", []
        (self.config / "nova").mkdir(parents=True)
        (self.config / "nova/nova-compute.conf").write_text(SHARED)
        for name, host in site.hosts.items():
            host.run("install /usr/local/lib/podman /usr/local/lib/docker /usr/bin/")
            (folder / f"{name}.j2").write_text(host.read("/etc/nova/nova.conf").replace(SHARED, ""))
        site.host("gpu1").run("mkdir /etc/kolla/nova-libvirt")
        (folder / "passwords.yml").write_text("database_password: file-secret\n")
        (folder / "action_plugins").symlink_to(KOLLA / "action_plugins")
        (folder / "reconfigure.yml").write_text(yaml.safe_dump([reconfigure_play(folder, name) for name in PROGRAMS]))
        self.program = folder / "bin/kolla-ansible"
        self.program.parent.mkdir()
        self.program.write_text(KOLLA_ANSIBLE)
        self.program.chmod(0o755)
        self.program.with_name("ansible-playbook").symlink_to(Path(sys.executable).with_name("ansible-playbook"))

    def inputs(self):
        return {str(path.relative_to(self.config)): path.read_text() for path in self.config.rglob("*.conf")}

    def play(self, playbook, *arguments, pools=POOLS, fault="", rc=0):
        """Afterwards, `calls` has the limit of each call of the deployer."""
        (self.folder / "globals.yml").write_text(yaml.safe_dump({"fault": fault}))
        (self.folder / "calls").write_text("")
        variables = {
            "gpu_pools": pools,
            "gpu_report_dir": str(self.folder / "report"),
            "gpu_nova_deployer": "kolla",
            "gpu_nova_deployer_dir": str(self.config),
            "gpu_nova_deployer_args": f"-i {self.site.folder.inventory}",
            "gpu_nova_deployer_program": str(self.program),
            "gpu_nova_deployer_apply": True,
        }
        run = self.site.playbook(f"gpufleet.compute.{playbook}", "--diff", *arguments, variables=variables)
        assert run.rc == rc, run.output
        reports = (path.read_text() for path in (self.folder / "report").rglob("*") if path.is_file())
        assert not any("-secret" in text for text in (run.output, *reports))
        assert [each.status for each in self.site.cloud.compute.services(binary="nova-compute")] == ["enabled"]
        self.calls = [line.split()[4] for line in (self.folder / "calls").read_text().splitlines()]
        return run

    def flavors(self):
        return {flavor.name for flavor in self.site.cloud.compute.flavors()} & {"titan", "t4"}


@pytest.fixture
def kolla(tmp_path_factory):
    cards = [
        {"model": "titan-x", "address": "0000:04:00.0"},
        {"model": "t4", "address": "0000:3b:00.0"},
        {"model": "nic", "address": "0000:5e:00.0", "vfs": 1},
    ]
    hosts = {
        "ctl1": {"controller": True, "packaging": "rdo", "files": containers("ctl1")},
        "gpu1": {"cards": cards, "packaging": "rdo", "nova_conf": SHARED, "files": containers("gpu1")},
    }
    with Site.up({"hosts": hosts}, tmp_path_factory.mktemp("site")) as site:
        yield Deployment(site, tmp_path_factory.mktemp("kolla"))


def test_runs_call_the_deployer_from_the_first_pools_to_the_last_trace(kolla):
    preview_and_fail(kolla)
    maintain(kolla)
    finish(kolla)
    change_a_profile_under_a_guest(kolla)
    decommission(kolla)
    assert kolla.site.host("gpu1").losses() == []


def preview_and_fail(kolla):
    preview = kolla.play("provision", "--check").output
    assert preview.count(". call kolla-ansible to apply its inputs") == 2
    assert "Pending:" not in preview
    assert (kolla.calls, set(kolla.inputs())) == ([], {"nova/nova-compute.conf"})

    pending = kolla.play("provision", fault="fails", rc=2).output.partition("Pending:")[2]
    assert (
        "gpu1: kolla-ansible failed with exit status 2. The task `Pull the images` failed on gpu1: No space" in pending
    )
    assert f"kolla-ansible reconfigure -t nova --limit gpu1 --configdir {kolla.folder}" in pending
    assert (kolla.calls, kolla.flavors()) == (["gpu1"], set())
    written = kolla.inputs()
    assert set(written) == {"nova/nova-compute.conf", "nova/gpu1/nova-compute.conf"}
    assert written["nova/nova-compute.conf"] == SHARED
    asked = set(kolla.site.host("gpu1").read("/run/podman.log").splitlines())
    assert {"nova_libvirt virsh", "nova_compute nova-manage"} <= asked


def maintain(kolla):
    assert "The deployer has applied its inputs on: gpu1." in kolla.play("maintain").output
    assert kolla.calls == ["gpu1"]
    merged = kolla.site.host("gpu1").read("/etc/kolla/nova-compute/nova.conf")
    assert NIC in merged
    assert BY_IDS not in merged


def finish(kolla):
    pending = kolla.play("provision", fault="restarts nothing", rc=2).output.partition("Pending:")[2]
    assert "ctl1: kolla-ansible ended without an error, but Nova does not run with the new settings" in pending
    assert "have not restarted" in pending
    assert (kolla.calls, kolla.flavors()) == (["ctl1"], {"t4"})

    written = kolla.inputs()
    assert "Pending:" not in kolla.play("provision").output
    assert (kolla.calls, kolla.flavors(), kolla.inputs()) == (["ctl1"], {"titan", "t4"}, written)

    unchanged = kolla.play("provision")
    assert (kolla.calls, sum(unchanged.changed.values())) == ([], 0)
    assert "deployer]" not in unchanged.output


def change_a_profile_under_a_guest(kolla):
    site = kolla.site
    whole = site.boot("titan")

    assert "Pending:" not in kolla.play("provision", pools=SMALLER).output
    assert kolla.calls == ["gpu1", "gpu1"]
    sliced = site.boot("t4")
    assert (site.refresh(whole).status, sliced.status) == ("ACTIVE", "ACTIVE"), (whole.fault, sliced.fault)
    assert [gpu.address for gpu in site.gpus(whole) + site.gpus(sliced)] == ["0000:04:00.0", "0000:3b:00.0"]
    assert site.gpus(sliced)[0].name.endswith("T4-4Q")
    site.delete(whole)
    site.delete(sliced)


def decommission(kolla):
    output = kolla.play("decommission", "--limit", "gpu1,ctl1", pools=SMALLER).output
    assert "Pending:" not in output
    assert "Apply the inputs" not in output
    assert (kolla.calls, kolla.flavors()) == (["gpu1", "gpu1", "ctl1"], set())
    assert "0000:3b:00.0" not in kolla.site.host("gpu1").read("/etc/kolla/nova-compute/nova.conf")
    assert kolla.site.host("gpu1").run("test -e /etc/gpufleet", check=False).returncode == 1
