"""Short plays for simulated hosts."""

import json

HOST_ROLE = [{"hosts": "gpu_compute", "gather_facts": False, "roles": ["gpufleet.compute.gpu_host"]}]


def run_module(site, module, **arguments_by_host):
    """Runs it on those hosts side by side. Returns each one's result, also where it failed."""
    results = site.folder.path / "results.json"
    names = list(arguments_by_host)
    call = {
        f"gpufleet.compute.{module}": "{{ given[inventory_hostname] }}",
        "register": "result",
        "ignore_errors": True,
    }
    content = "{{ names | map('extract', hostvars, 'result') | list | to_json }}"
    keep = {"copy": {"content": content, "dest": str(results)}, "delegate_to": "localhost", "run_once": True}
    play = {"hosts": names, "gather_facts": False, "tasks": [call, keep]}
    played = site.playbook([play], variables={"given": arguments_by_host, "names": names})
    assert played.rc == 0, played.output
    return dict(zip(names, json.loads(results.read_text()), strict=True))


def mdevs_of(host):
    """Each mdev's parent and type, by UUID."""
    rows = (line.split() for line in host.run("mdevctl list").stdout.splitlines())
    return {row[0]: (row[1], row[2]) for row in rows if row}
