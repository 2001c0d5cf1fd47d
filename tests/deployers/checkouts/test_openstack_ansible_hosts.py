"""Two kinds of host that OpenStack-Ansible treats specially: one with an empty mdev bus, and a container."""

import json

import pytest
from deployers.checkouts.openstack_ansible import OpenStackAnsible
from deployers.judge import nova_reads
from unit.deployers.orders import Inputs

from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import NovaChange
from gpulab import Site

VENDOR_VFIO = {"cards": [{"model": "a100", "address": "0000:41:00.0", "mechanism": "vendor-vfio", "vfs": True}]}
VF = {"address": "0000:41:00.4", "managed": "no"}
CONTAINER = "ctl1-nova-api-container"


@pytest.mark.parametrize(("release", "major"), [("2026.1", 33), ("2025.1", 31)])
def test_the_role_gets_through_a_vendor_vfio_host(checkout, tmp_path, release, major):
    osa = OpenStackAnsible(checkout, tmp_path / "osa", release=release)
    inputs = Inputs(osa.inputs, "openstack_ansible")
    with Site.up({"cloud": False, "hosts": {"gpu1": VENDOR_VFIO}}, tmp_path / "site") as site:
        assert "ls: cannot access" in osa.configure("gpu1", site.host("gpu1"), check=False).stdout

        inputs.ask(NovaChange(device_specs=(VF,)), major=major)
        assert len(inputs.warnings) == (release == "2025.1")
        inputs["user_variables.yml"] += "".join(warning.split("`")[1] for warning in inputs.warnings)
        osa.configure("gpu1", site.host("gpu1"))

    assert nova_reads(osa.rendered("gpu1")).device_specs == [VF]


def test_a_container_is_read_through_the_deployers_connection_also_from_outside_the_limit(checkout, tmp_path):
    """The lab has no LXC. Its stand-in notes the container's name, and runs the command where it is."""
    attach = '#!/bin/sh\necho "$3" >>/run/attached\nshift 8\nexec sh -c "$1"\n'
    controller = {
        "controller": True,
        "files": {"/usr/bin/sudo": '#!/bin/sh\nexec "$@"\n', "/usr/bin/lxc-attach": attach, "/etc/nova/api.conf": ""},
        "vars": {
            "ansible_connection": "openstack.osa.ssh",
            "container_name": CONTAINER,
            "physical_host": "infra1",
            "gpu_nova_config_files": {"api": ["/etc/nova/api.conf"]},
        },
    }
    plugins = tmp_path / "collections/ansible_collections/openstack/osa"
    plugins.parent.mkdir(parents=True)
    plugins.symlink_to(checkout("openstack-ansible-plugins"))
    (tmp_path / "audit.yml").write_text("- import_playbook: gpufleet.compute.audit\n")

    with Site.up({"cloud": False, "hosts": {"ctl1": controller, "gpu1": VENDOR_VFIO}}, tmp_path / "site") as site:
        site.host("ctl1").run("chmod +x /usr/bin/sudo /usr/bin/lxc-attach")
        run = site.playbook(tmp_path / "audit.yml", "--limit", "gpu1")

        assert "could not be read" not in run.output, run.output
        assert set(site.host("ctl1").read("/run/attached").split()) == {CONTAINER}
        hosts = {each["name"]: each for each in json.loads((site.folder.report / "snapshot.json").read_text())["hosts"]}
        assert [each["files"] for each in hosts["ctl1"]["nova"]["services"]] == [["/etc/nova/api.conf"]]
