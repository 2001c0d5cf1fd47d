"""RHOSO's manifests through the playbook, on hosts that are laid out as EDPM leaves them."""

import yaml

HOSTS = ("gpu1", "gpu2")
POOLS = [{"name": "titan", "profile": "passthrough", "cards": "10de:17c2"}]
CUSTOM = "[DEFAULT]\nunused_password = input-secret\n"
CONTROL_PLANE = {
    "kind": "OpenStackControlPlane",
    "spec": {
        "nova": {"template": {"apiServiceTemplate": {"customServiceConfig": CUSTOM}, "cellTemplates": {"cell0": {}}}}
    },
}
COMPUTE = {
    "cards": [{"model": "titan-x", "address": "0000:04:00.0"}],
    "vars": {"gpu_nova_node_set": "gpus"},
    "files": {
        "/etc/systemd/system/edpm_nova_compute.service": "[Service]\nExecStart=/bin/sleep infinity\n",
        "/var/lib/openstack/nova/nova-blank.conf": "",
    },
}


def test_the_node_set_goes_first_and_the_control_plane_follows_its_restart(make_site, tmp_path):
    site = make_site(rhoso={"controller": True}, **dict.fromkeys(HOSTS, COMPUTE))
    (tmp_path / "controlplane.yaml").write_text(yaml.safe_dump(CONTROL_PLANE))
    variables = {"gpu_nova_deployer": "edpm", "gpu_nova_deployer_dir": str(tmp_path), "gpu_nova_version": "27.5.1"}

    def provision(*arguments):
        run = site.playbook("gpufleet.compute.provision", *arguments, variables=variables | {"gpu_pools": POOLS})
        assert run.rc == 0, run.output
        assert "-secret" not in run.output
        return run.output, {path.name for path in tmp_path.glob("gpufleet-*")}

    def restart():
        for name in HOSTS:
            site.host(name).run("systemctl restart edpm_nova_compute")

    restart()
    output, files = provision("--check", "--diff")
    assert "+90-nova-gpufleet.conf: [pci] device_spec" in output
    assert files == set()

    output, files = provision()
    assert files == {"gpufleet-gpus-configmap.yaml", "gpufleet-gpus-deployment.yaml"}
    assert f"oc apply -f {tmp_path}/gpufleet-gpus-configmap.yaml" in output

    [(key, text)] = yaml.safe_load((tmp_path / "gpufleet-gpus-configmap.yaml").read_text())["data"].items()
    for name in HOSTS:
        site.host(name).write(f"/var/lib/openstack/nova/{key}", text)
    output, unchanged = provision()
    assert "have not restarted" in output
    assert unchanged == files

    restart()
    output, _ = provision("--diff")
    assert "oc apply" not in output
    patch = yaml.safe_load((tmp_path / "gpufleet-controlplane-patch.yaml").read_text())
    api = patch["spec"]["nova"]["template"]["apiServiceTemplate"]["customServiceConfig"]
    assert api.startswith(CUSTOM)
    assert "pci_in_placement = true" in api
