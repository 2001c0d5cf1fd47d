"""OSISM has Kolla-Ansible's files, in a folder and with a command of its own."""

from pathlib import Path

import pytest
from unit.deployers.orders import GPU, Inputs, running

from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import NovaChange, Service
from ansible_collections.gpufleet.compute.plugins.plugin_utils._deployers.edits import CALLABLE_DEPLOYERS

OFFER = NovaChange(device_specs=(GPU,))
OVERLAYS = "environments/kolla/files/overlays"


def test_the_files_are_those_of_kolla_ansible(tmp_path_factory):
    osism, kolla = (Inputs(tmp_path_factory.mktemp(name), name) for name in ("osism", "kolla"))
    (path,) = osism.ask(OFFER)
    kolla.ask(OFFER)
    assert osism[path] == kolla[path]


@pytest.mark.parametrize(("environment", "sub"), [("kolla", ""), ("kolla.zone-a", " --sub zone-a")])
def test_each_role_has_a_command_for_all_the_hosts(environment, sub):
    inputs = Inputs(Path(f"/opt/configuration/environments/{environment}/files/overlays"), "osism")
    limits = inputs.order(NovaChange(placement_limits=True), running({}, Service.PLACEMENT), name="ctl1")
    commands = CALLABLE_DEPLOYERS["osism"].argument_lists([inputs.order(OFFER), limits])
    assert list(map(" ".join, commands)) == [
        f"osism apply -a reconfigure{sub} nova --limit gpu1,ctl1",
        f"osism apply -a reconfigure{sub} placement --limit gpu1,ctl1",
    ]


@pytest.mark.parametrize("named", ["", "environments", "environments/kolla"])
def test_a_folder_above_the_overlays_is_refused_with_the_right_one(tmp_path, named):
    repository = Inputs(tmp_path, "osism")
    repository["environments/configuration.yml"] = repository["environments/kolla/configuration.yml"] = ""
    with pytest.raises(GpuError, match=f"must be the custom config folder: {tmp_path / OVERLAYS}$"):
        Inputs(tmp_path / named, "osism").ask(OFFER)
