"""RHOSO's export stands in for the files of the control services, in the audit as in a plan."""

from dataclasses import replace

import pytest
import yaml
from unit.audit.builders import V100_ALIAS, found, passthrough, verdict
from unit.deployers.orders import line

from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import NovaHost, Service
from ansible_collections.gpufleet.compute.plugins.plugin_utils._config.host_config import HostConfig
from ansible_collections.gpufleet.compute.plugins.plugin_utils._fleet.survey import survey_of
from ansible_collections.gpufleet.compute.plugins.plugin_utils._provision.control_plane import with_exports


def audited(folder, api=None):
    if api is not None:
        template = {"apiServiceTemplate": {"customServiceConfig": api}, "cellTemplates": {"cell0": {}}}
        resource = {"kind": "OpenStackControlPlane", "spec": {"nova": {"template": template}}}
        (folder / "controlplane.yaml").write_text(yaml.safe_dump(resource))
    snapshot = passthrough().snapshot()
    named = (replace(each, deployer="edpm", deployer_dir=str(folder)) for each in snapshot.hosts)
    hosts = (each if each.is_compute else replace(each, nova=NovaHost()) for each in named)
    return replace(snapshot, hosts=with_exports(hosts))


def test_an_alias_that_the_export_lacks_is_found(tmp_path):
    (finding,) = found(audited(tmp_path, ""), "alias-undefined")
    assert "customServiceConfig of spec.nova.template.apiServiceTemplate" in finding.fix

    assert verdict(audited(tmp_path, "[pci]\n" + line("alias", V100_ALIAS))).findings == verdict(passthrough()).findings


def test_a_wrong_value_is_named_with_its_place_and_no_password_is_kept(tmp_path):
    snapshot = audited(tmp_path, "[DEFAULT]\npassword = hunter2\n[filter_scheduler]\npci_in_placement = maybe\n")

    (finding,) = found(snapshot, "config-invalid")

    assert "apiServiceTemplate.customServiceConfig:4" in finding.cause
    assert "hunter2" not in repr(snapshot)


def test_the_control_plane_has_the_release_of_the_computes(tmp_path):
    (version,) = {each.nova.version for each in audited(tmp_path, "").hosts}
    assert version


def test_without_an_export_the_audit_says_how_to_make_one_and_a_plan_is_refused(tmp_path):
    snapshot = audited(tmp_path)
    assert "oc get openstackcontrolplane" in repr(verdict(snapshot).skipped)

    (controller,) = (each for each in snapshot.hosts if each.is_controller)
    with pytest.raises(GpuError, match="oc get openstackcontrolplane"):
        survey_of(controller, HostConfig()).settings(Service.API)
