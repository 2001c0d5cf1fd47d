"""A controller that Ansible cannot reach may be one of OpenStack-Ansible's containers."""

from unittest import mock

import pytest

from ansible_collections.gpufleet.compute.plugins.plugin_utils._ansible.modules import UnreachableError
from ansible_collections.gpufleet.compute.plugins.plugin_utils._ansible.reader import FleetReader
from ansible_collections.gpufleet.compute.plugins.plugin_utils._config.host_config import HostConfig


@pytest.mark.parametrize(
    ("host", "deployer", "is_named"),
    [("ctl1", "openstack_ansible", True), ("gpu1", "openstack_ansible", False), ("ctl1", "kolla", False)],
)
def test_the_error_names_the_deployers_connection(host, deployer, is_named):
    run = mock.Mock(compute_names={"gpu1"}, controllers=["ctl1"], in_run={host})
    modules = mock.Mock(**{"with_defaults.return_value": {}, "on_host.side_effect": UnreachableError("refused")})

    with pytest.raises(UnreachableError, match="refused") as raised:
        FleetReader(run, mock.Mock(), modules).read_host(host, HostConfig(deployer=deployer))

    assert ("openstack.osa.ssh" in str(raised.value)) is is_named
