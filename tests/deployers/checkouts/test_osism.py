"""The printed commands under OSISM's own argument parser, and the folder under its own defaults."""

import json
import shlex
from pathlib import Path

import pytest
import yaml
from deployers.sandbox import Sandbox
from unit.deployers.orders import Inputs, running

from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import NovaChange, Service
from ansible_collections.gpufleet.compute.plugins.plugin_utils._deployers.kolla import deployer

PARSE = """
import json, sys
from osism.commands.apply import Run
print(json.dumps(vars(Run(None, None).get_parser("osism apply").parse_args(sys.argv[1:]))))
"""


@pytest.mark.parametrize(("environment", "sub"), [("kolla", None), ("kolla.zone-a", "zone-a")])
def test_osism_reconfigures_each_role_on_only_that_host_and_waits(checkout, tmp_path, environment, sub):
    defaults = yaml.safe_load((checkout("osism-defaults") / "all/099-kolla.yml").read_text())
    folder = defaults["node_custom_config"].replace(
        "{{ node_config }}", f"/opt/configuration/environments/{environment}"
    )
    services = (running({}, Service.API), running({}, Service.PLACEMENT))
    order = Inputs(Path(folder), "osism").order(NovaChange(placement_limits=True), *services, name="ctl1")
    source = checkout("python-osism")
    sandbox = Sandbox("osism", tmp_path, readable=[source])

    for command, role in zip(deployer.command(order).split(" && "), ("nova", "placement"), strict=True):
        program, verb, *arguments = shlex.split(command)
        answer = sandbox.run("python", "-c", PARSE, *arguments, variables={"PYTHONPATH": source, "PBR_VERSION": "1"})
        parsed = json.loads(answer.stdout)
        assert (program, verb, parsed["action"], parsed["role"]) == ("osism", "apply", "reconfigure", role)
        assert (parsed["sub"], parsed["arguments"], parsed["no_wait"]) == (sub, ["--limit", "ctl1"], False)
