"""RHOSO's real resource definitions and its edpm_nova role's list of files, on what the playbooks write."""

import json
import re
from pathlib import Path

import pytest
import yaml
from deployers.checkouts.kubernetes import admitted
from deployers.judge import nova_reads
from deployers.sandbox import Sandbox
from unit.deployers.orders import NIC, line
from unit.deployers.test_edpm import merge_patch

from gpulab import Site

PAGE = Path(__file__).parents[3] / "docs/deployers/rhoso.md"
SERVICE, INVENTORY = map(yaml.safe_load, re.findall(r"(?s)```yaml\n(.*?)```", PAGE.read_text()))
NODE_FOLDER = "/var/lib/openstack/nova"
T4, TITAN = "0000:3b:00.0", "0000:04:00.0"
COMPUTE = {
    "cards": [{"model": "t4", "address": T4}, {"model": "titan-x", "address": TITAN}],
    "vars": INVENTORY["all"]["children"]["gpu_compute"]["vars"] | {"gpu_nova_version": "27.5.1"},
    "files": {"/etc/systemd/system/edpm_nova_compute.service": "[Service]\nExecStart=/bin/sleep infinity\n"},
}
POOLS = [{"name": "titan", "profile": "passthrough", "cards": "TITAN X"}, {"name": "t4", "profile": "T4-4Q"}]
COPY = "import json, sys, set_configs\nfor entry in json.loads(sys.argv[1]): set_configs.ConfigFile(**entry).copy()"


@pytest.fixture
def definitions(checkout):
    return checkout("openstack-operator") / "config/crd/bases"


def load(path):
    return yaml.safe_load(path.read_text())


class NodeSet:
    """The operator gives the role the keys of the service's ConfigMaps, and the role fills the node's folder anew."""

    def __init__(self, checkout, host, folder):
        self.host, self.folder, self.copier = host, folder, checkout("kolla") / "docker/base"
        self.role = checkout("edpm-ansible") / "roles/edpm_nova"
        self.config_maps = {"nova-extra-config": {"25-nova-extra.conf": "[pci]\n" + line("device_spec", NIC)}}

    def deploy(self):
        names = (each["configMapRef"]["name"] for each in SERVICE["spec"]["dataSources"] if "configMapRef" in each)
        self.files = {key: text for name in names for key, text in self.config_maps.get(name, {}).items()}
        self.files["nova-blank.conf"] = (self.role / "files/nova-blank.conf").read_text()
        self.host.run(["rm", "-rf", NODE_FOLDER])
        for name, text in self.files.items():
            self.host.write(f"{NODE_FOLDER}/{name}", text)
        # Podman makes the role's mount point for Ceph once the unit runs.
        self.host.run(f"systemctl restart edpm_nova_compute && sleep 0.2 && mkdir {NODE_FOLDER}/ceph")

    def in_container(self):
        """What Nova reads, after the container's start script has copied the folder by the role's list."""
        root = self.folder / str(len(list(self.folder.iterdir())))
        source = root / "var/lib/kolla/config_files/src"
        source.mkdir(parents=True)
        for name, text in self.files.items():
            (source / name).write_text(text)
        entries = [
            each | {"source": f"{root}{each['source']}", "dest": f"{root}{each['dest']}", "owner": "root"}
            for each in load(self.role / "files/kolla_config/nova_compute.yaml")["config_files"]
            if each["dest"].startswith("/etc/nova/")
        ]
        sandbox = Sandbox("kolla-ansible", root, [self.copier])
        sandbox.run(sandbox.python, "-c", COPY, json.dumps(entries), variables={"PYTHONPATH": self.copier})
        files = (root / "etc/nova/nova.conf", *sorted(root.glob("etc/nova/nova.conf.d/*.conf")))
        return nova_reads(*(file.read_text() for file in files))


def test_the_manuals_service_is_rhosos_own_with_one_more_config_map(checkout, definitions):
    stock = load(
        checkout("openstack-operator") / "config/services/dataplane_v1beta1_openstackdataplaneservice_nova.yaml"
    )

    spec = admitted(SERVICE, definitions)["spec"]

    assert spec | {"dataSources": spec["dataSources"][:-1]} == admitted(stock, definitions)["spec"]


def test_an_unknown_key_is_refused(definitions):
    with pytest.raises(ValueError, match="edpmServiceKind"):
        admitted(merge_patch(SERVICE, {"spec": {"edpmServiceKind": "nova"}}), definitions)


def test_a_node_set_and_its_control_plane_get_their_pools(checkout, definitions, tmp_path):
    inputs, containers = tmp_path / "rhoso", tmp_path / "containers"
    inputs.mkdir()
    containers.mkdir()
    sample = checkout("openstack-operator") / "config/samples/core_v1beta1_openstackcontrolplane_network_isolation.yaml"
    # The other services' templates are valid only after a webhook of the operator has completed them.
    spec = {name: load(sample)["spec"][name] for name in ("secret", "storageClass", "nova", "placement")}
    control_plane = admitted(load(sample) | {"spec": spec}, definitions)
    (inputs / "controlplane.yaml").write_text(yaml.safe_dump(control_plane))
    variables = INVENTORY["all"]["vars"] | {"gpu_nova_deployer_dir": str(inputs)}

    def run(playbook):
        result = site.playbook(f"gpufleet.compute.{playbook}", variables=variables | {"gpu_pools": POOLS})
        assert result.rc == 0 or playbook == "audit", result.output
        return result.output

    def findings():
        run("audit")
        return {each["id"] for each in json.loads((site.folder.report / "audit.json").read_text())["findings"]}

    def apply_node_set():
        config_map = load(inputs / "gpufleet-gpu-nodes-configmap.yaml")
        assert (set(config_map), set(config_map["metadata"])) == ({"apiVersion", "kind", "metadata", "data"}, {"name"})
        assert all(re.fullmatch(r"[\w.-]+", key) and isinstance(text, str) for key, text in config_map["data"].items())
        spec = admitted(load(inputs / "gpufleet-gpu-nodes-deployment.yaml"), definitions)["spec"]
        assert (spec["nodeSets"], spec["servicesOverride"]) == (["gpu-nodes"], [SERVICE["metadata"]["name"]])
        node_set.config_maps[config_map["metadata"]["name"]] = config_map["data"]
        node_set.deploy()
        return node_set.in_container()

    with Site.up(
        {"cloud": False, "hosts": {"rhoso": {"controller": True}, "gpu1": COMPUTE}}, tmp_path / "site"
    ) as site:
        node_set = NodeSet(checkout, site.host("gpu1"), containers)
        node_set.deploy()

        assert "oc apply" in run("provision")
        compute = apply_node_set()
        assert [spec["address"] for spec in compute.device_specs] == [NIC["address"], TITAN]
        assert [T4] in compute.mdev_types.values()

        assert "oc patch" in run("provision")
        before_patch = findings()
        patched = admitted(merge_patch(control_plane, load(inputs / "gpufleet-controlplane-patch.yaml")), definitions)
        (inputs / "controlplane.yaml").write_text(yaml.safe_dump(patched))
        api = nova_reads(patched["spec"]["nova"]["template"]["apiServiceTemplate"]["customServiceConfig"])
        assert api.aliases == compute.aliases != {}
        assert "`oc " not in run("provision")
        assert before_patch
        assert findings() == set()
