"""What the modules find on a host of OpenStack-Helm or Atmosphere. tests/deployers provisions such hosts."""

import json

from integration.pods import Pod, give_the_images_version, move_libvirt_into_a_pod, wait_for_process

PROGRAMS = ("nova-compute", "nova-api", "nova-scheduler", "nova-conductor", "placement-api")
ALIAS = '{"name": "a", "vendor_id": "10de", "product_id": "17c2"}'
PROGRAM = "#!/usr/bin/python3\nimport signal\nsignal.pause()\n"


def result_of(site, module, tmp_path, **arguments):
    """The whole result, also of a module that fails."""
    saved = tmp_path / "result.json"
    tasks = [
        {f"gpufleet.compute.{module}": arguments, "register": "found", "ignore_errors": True},
        {"copy": {"content": "{{ found | to_json }}", "dest": str(saved)}, "delegate_to": "localhost"},
    ]
    run = site.playbook([{"hosts": "gpu1", "gather_facts": False, "tasks": tasks}])
    assert run.rc == 0, run.output
    return json.loads(saved.read_text())


def test_each_service_is_read_in_its_pod_and_a_missed_restart_shows(make_site, tmp_path):
    files = {"/etc/nova/nova.conf": "[DEFAULT]\n", "/etc/placement/placement.conf": "[DEFAULT]\n"}
    for program in PROGRAMS:
        files[f"/usr/bin/{program}"] = PROGRAM
        files[f"/usr/lib/systemd/system/{program}.service"] = (
            f"[Service]\nExecStart=/usr/bin/python3 /usr/bin/{program}\n"
        )
    site = make_site(gpu1={"files": files})
    host = site.host("gpu1")
    give_the_images_version(host, "31.1.0")
    pods = {program: Pod(host, program) for program in PROGRAMS}
    for program, pod in pods.items():
        pod.update_secret(f"[pci]\nalias = {ALIAS}\n[placement]\nmax_allocation_candidates = 7\n")
        pod.restart()
        wait_for_process(host, f"^/usr/bin/python3 /usr/bin/{program}")
    pods["nova-api"].update_secret("[DEFAULT]\n")

    nova = result_of(site, "nova_gpu_config_info", tmp_path)["nova"]
    services = {each["service"]: each for each in nova["services"]}
    assert (nova["deployer"], nova["version"], len(nova["services"])) == ("openstack_helm", "31.1.0", 5)
    assert services["api"]["settings"]["aliases"] == services["compute"]["settings"]["aliases"] == [ALIAS]
    assert services["placement"]["settings"]["placement_limits"] == {"max_allocation_candidates": "7"}
    assert [name for name, each in services.items() if each["stale"]] == ["api"]


def test_libvirt_is_asked_in_its_pod_and_a_stopped_pod_is_not_taken_for_no_guests(make_site, tmp_path):
    site = make_site(gpu1={"cards": [{"model": "titan-x", "address": "0000:04:00.0", "driver": "vfio-pci"}]})
    host, uri = site.host("gpu1"), "{{ gpu_libvirt_uri }}"
    host.define_domain("guest", ["0000:04:00.0"], running=False)
    move_libvirt_into_a_pod(host)
    assert [each["name"] for each in result_of(site, "gpu_domain_info", tmp_path, libvirt_uri=uri)["domains"]] == [
        "guest"
    ]

    host.run("systemctl stop pod-libvirt")
    assert "nor a libvirt pod" in result_of(site, "gpu_domain_info", tmp_path, libvirt_uri=uri)["msg"]
