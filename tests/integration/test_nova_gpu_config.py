"""The Nova modules against real nova-compute, and on hosts that are laid out as deployers leave them."""

import json

import pytest

CONF = "/etc/nova/nova.conf"
ALIAS = {"name": "titan", "vendor_id": "10de", "product_id": "17c2"}


def call(site, module, *calls):
    """Run the module on gpu1 once for each set of arguments, and return the results."""
    path = site.folder.path / "results.json"
    tasks = [
        {f"gpufleet.compute.{module}": "{{ item }}", "loop": list(calls), "register": "run", "ignore_errors": True},
        {"copy": {"content": "{{ run.results | to_json }}", "dest": str(path)}, "delegate_to": "localhost"},
    ]
    run = site.playbook([{"hosts": "gpu1", "gather_facts": False, "tasks": tasks}])
    assert run.rc == 0, run.output
    assert "bus-secret" not in run.output + path.read_text()
    return json.loads(path.read_text())


def test_restarts_once_for_a_change_and_once_to_take_it_back(cloud_site):
    host = cloud_site.host("gpu1")
    original, starts = host.read(CONF), host.starts()["nova-compute"]
    change = {"aliases": [ALIAS]}

    first, second, rollback = call(cloud_site, "nova_gpu_config", change, change, {"rollback": True})

    assert (first.get("msg"), first["files"], first["restarted"]) == (None, [CONF], ["compute"])
    [compute] = first["nova"]["services"]
    assert compute["files"] == [CONF, "/etc/nova/nova-compute.conf"]
    assert (compute["running"], compute["restart_pending"]) == (True, False)
    assert first["nova"]["version"] == "34.0.0"
    assert first["nova"]["compute_id"] == host.read("/var/lib/nova/compute_id").strip()
    assert not second["changed"]
    assert (rollback["restarted"], rollback["nova_error"]) == (["compute"], None)
    assert (host.read(CONF), host.starts()["nova-compute"]) == (original, starts + 2)


def test_restores_a_compute_that_dies_at_the_end_of_its_start(cloud_site):
    host = cloud_site.host("gpu1")
    original = host.read(CONF)

    # Nova objects to this only when it first reports its resources, which is the last step of its start.
    [result] = call(cloud_site, "nova_gpu_config", {"device_specs": [{"devname": "eth9"}], "report_in_placement": True})

    assert "nova.exception.PlacementPciException" in result["msg"]
    assert result["msg"].endswith("Its previous settings were restored, and it runs again.")
    assert host.read(CONF) == original
    host.update_resources()


def unit(command):
    return f"[Service]\nExecStart={command}\n"


UNITS = "/etc/systemd/system"
LAYOUTS = {
    "debian": (
        {
            f"{UNITS}/nova-compute.service": unit("/etc/init.d/nova-compute systemd-start"),
            "/etc/init.d/nova-compute": '# --config-file=/no\n\tDAEMON_ARGS="--config-file=/etc/nova/own.conf"\n',
            f"{UNITS}/apache2.service": unit("/usr/sbin/apachectl start"),
            "/etc/apache2/sites-enabled/placement.conf": "  WSGIScriptAlias / /usr/bin/placement-api\n",
            "/etc/apache2/sites-enabled/metadata.conf": "  WSGIScriptAlias / /usr/bin/nova-metadata-wsgi\n",
        },
        "packages",
        {
            "compute": ["/etc/nova/nova.conf.d/a.conf", CONF, "/etc/nova/own.conf"],
            "placement": ["/etc/placement/placement.conf"],
        },
    ),
    "kolla": ({}, "kolla", {"compute": ["/etc/kolla/nova-compute/nova.conf"]}),
    "edpm": (
        {f"{UNITS}/edpm_nova_compute.service": unit("/usr/bin/podman start nova_compute")},
        "edpm",
        {"compute": [f"/var/lib/openstack/nova/{name}.conf" for name in ("nova-blank", "01-nova", "25-nova-gpu")]},
    ),
    "openstack_ansible": (
        {f"{UNITS}/nova-compute.service": unit("/openstack/venvs/nova-30.0.1/bin/nova-compute")},
        "openstack_ansible",
        {"compute": [CONF, "/etc/nova/nova.conf.d/a.conf"]},
    ),
}


@pytest.mark.parametrize(("traces", "deployer", "files"), LAYOUTS.values(), ids=LAYOUTS)
def test_finds_the_files_of_each_deployer_and_edits_only_those_of_packages(make_site, traces, deployer, files):
    site = make_site(gpu1={"cards": []})
    for path, text in ({path: "" for paths in files.values() for path in paths} | traces).items():
        site.host("gpu1").write(path, text)

    known = {"nova_version": "31.1.0"}
    unchanged, changed = call(site, "nova_gpu_config", known, known | {"aliases": [ALIAS]})

    assert unchanged["nova"]["deployer"] == deployer
    assert {config["service"]: config["files"] for config in unchanged["nova"]["services"]} == files
    if deployer == "packages":
        assert (changed["files"], changed["restarted"]) == ([CONF], [])
    else:
        assert changed["msg"].startswith(f"{deployer} manages Nova's files")
