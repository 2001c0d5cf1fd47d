"""RHOSO's ConfigMap and the patch of its control plane."""

from dataclasses import replace

import pytest
import yaml
from unit.deployers.orders import BY_IDS, GPU, NIC, QAT, TITAN, Inputs, line, running, unordered, values

from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import MdevSection, NovaChange, Service
from ansible_collections.gpufleet.compute.plugins.plugin_utils._deployers.edits import instruction_for
from ansible_collections.gpufleet.compute.plugins.plugin_utils._deployers.edpm import deployer as edpm
from ansible_collections.gpufleet.compute.plugins.plugin_utils._deployers.edpm.control_plane import read_control_plane
from ansible_collections.gpufleet.compute.plugins.plugin_utils._deployers.folder import Folder

T4 = MdevSection("nvidia-233", ("0000:3b:00.0",), "CUSTOM_T4")
OFFER = NovaChange(device_specs=(GPU,), aliases=(TITAN,), mdev_types=(T4,), report_in_placement=True)
CONTROL = NovaChange(aliases=(TITAN,), pci_in_placement=True, filters=("PciPassthroughFilter",), placement_limits=True)


@pytest.fixture
def inputs(tmp_path):
    return Inputs(tmp_path, "edpm")


def deployed(inputs, others):
    return running(others | yaml.safe_load(inputs["gpufleet-gpu1-configmap.yaml"])["data"])


def merge_patch(value, patch):
    if not isinstance(patch, dict):
        return patch
    return {**value, **{key: merge_patch(value.get(key, {}), item) for key, item in patch.items()}}


def test_the_drop_in_adds_only_what_the_other_files_lack(inputs):
    theirs = "[devices]\nenabled_mdev_types = nvidia-1,nvidia-233\n[mdev_nvidia-233]\nmax_instances = 1\n"
    others = {"25-nova.conf": f"{theirs}[pci]\n" + line("device_spec", NIC) + line("alias", TITAN)}
    inputs.ask(OFFER, running(others))
    settings = deployed(inputs, others).settings
    assert (values(settings.device_specs), values(settings.aliases)) == (unordered(NIC, GPU), [TITAN])
    assert (settings.mdev_types, settings.report_in_placement) == ((MdevSection("nvidia-1"), T4), True)
    assert yaml.safe_load(inputs["gpufleet-gpu1-deployment.yaml"])["spec"] == {"nodeSets": ["gpu1"]}
    assert inputs.ask(OFFER, deployed(inputs, others)) == []

    inputs.ask(NovaChange(remove_device_specs=(GPU,), remove_mdev_types=(T4.type,)), deployed(inputs, others))
    settings = deployed(inputs, others).settings
    assert (values(settings.device_specs), settings.mdev_types) == ([NIC], (MdevSection("nvidia-1"),))
    assert settings.report_in_placement


def for_service(inputs, name):
    order = inputs.order(OFFER)
    return replace(order, destination=replace(order.destination, node_set_service=name))


def test_the_deployment_runs_only_the_service_that_the_operator_names(inputs):
    inputs.ask(OFFER)
    assert ["Set gpu_nova_node_set_service" in warning for warning in inputs.warnings] == [True]

    assert inputs.write(for_service(inputs, "nova-gpu")) == ["gpufleet-gpu1-deployment.yaml"]
    assert yaml.safe_load(inputs["gpufleet-gpu1-deployment.yaml"])["spec"]["servicesOverride"] == ["nova-gpu"]


@pytest.mark.parametrize("name", ["Nova-GPU", "nova-gpu, libvirt"])
def test_refuses_a_name_that_no_service_can_have(inputs, name):
    with pytest.raises(GpuError, match="oc get openstackdataplaneservice"):
        inputs.write(for_service(inputs, name))


def test_names_the_lines_that_only_the_operator_can_remove(inputs):
    host = running({"25-nova.conf": "[pci]\n" + line("device_spec", NIC) + line("passthrough_whitelist", BY_IDS)})
    instruction = instruction_for(inputs.order(NovaChange(device_specs=(GPU,), remove_device_specs=(BY_IDS,)), host))
    assert "ConfigMaps: passthrough_whitelist in line 3 of 25-nova.conf. Only then run `oc apply -f " in instruction


@pytest.mark.parametrize(
    ("file", "message"), [("99-nova.conf", "Give it a lower number"), ("90-nova-gpufleet.conf", "is missing")]
)
def test_refuses_a_drop_in_that_would_lose_or_that_it_has_no_record_of(inputs, file, message):
    with pytest.raises(GpuError, match=message):
        inputs.ask(OFFER, running({file: "[pci]\nreport_in_placement = false\n"}))


def test_the_patch_keeps_the_control_planes_own_settings(inputs):
    own = "[DEFAULT]\npassword = hunter2\n[pci]\n" + line("alias", QAT)
    template = {"apiServiceTemplate": {"customServiceConfig": own}, "cellTemplates": {"cell0": {}, "cell1": {}}}
    resource = {
        "kind": "OpenStackControlPlane",
        "metadata": {"name": "main", "resourceVersion": "7"},
        "spec": {"nova": {"template": template}},
    }
    inputs["controlplane.yaml"] = yaml.safe_dump(resource)
    (path,) = inputs.ask(CONTROL, running({}, Service.API))
    assert "hunter2" not in edpm.gpu_options(path, inputs[path])
    patch = yaml.safe_load(inputs[path])
    assert patch["metadata"] == {"resourceVersion": "7"}
    assert patch["spec"]["nova"]["template"]["apiServiceTemplate"]["customServiceConfig"].startswith(own)
    assert "enabled_filters" not in inputs[path]

    inputs["controlplane.yaml"] = yaml.safe_dump(merge_patch(resource, patch))
    api, scheduler, conductor, placement = (each.settings for each in read_control_plane(Folder(inputs.path), 34))
    assert values(api.aliases) == unordered(QAT, TITAN)
    assert (api.pci_in_placement, scheduler.pci_in_placement, conductor.pci_in_placement) == (True, True, True)
    assert len(placement.placement_limits) == 3
    assert inputs.ask(CONTROL, running({}, Service.API)) == []


@pytest.mark.parametrize("own", ["", "[filter_scheduler]\nenabled_filters = ComputeFilter,NUMATopologyFilter\n"])
def test_a_further_filter_is_added_to_those_in_effect(inputs, own):
    def filters_of(resource):
        inputs["controlplane.yaml"] = yaml.safe_dump(resource)
        return set(read_control_plane(Folder(inputs.path), 34)[1].settings.enabled_filters)

    template = {"schedulerServiceTemplate": {"customServiceConfig": own}, "cellTemplates": {"cell0": {}}}
    resource = {"kind": "OpenStackControlPlane", "spec": {"nova": {"template": template}}}
    before = filters_of(resource)

    (path,) = inputs.ask(NovaChange(filters=("AggregateTypeAffinityFilter",)), running({}, Service.API))

    assert filters_of(merge_patch(resource, yaml.safe_load(inputs[path]))) == {*before, "AggregateTypeAffinityFilter"}


def test_no_patch_is_made_blind(inputs):
    with pytest.raises(GpuError, match="oc get openstackcontrolplane"):
        inputs.ask(CONTROL, running({}, Service.API))
