"""The real charts under real `helm template`. What is rendered stands for the cluster."""

import base64
import json
import shlex
import shutil
import subprocess
from pathlib import Path

import yaml
from deployers.sandbox import Sandbox
from unit.deployers.charts import WIRING

HELM = Path(__file__).parents[3] / ".venv/helm"
CHARTS = ("nova", "placement")
_DEPLOYMENTS = {
    "nova-api": "nova-api-osapi",
    "nova-scheduler": "nova-scheduler",
    "nova-conductor": "nova-conductor",
    "placement-api": "placement-api",
}


class Cluster:
    def __init__(self, folder, helm_major):
        self.folder, self.inputs = folder, folder / "inputs"
        self.inputs.mkdir(parents=True)
        self._helm = HELM / str(helm_major) / "bin/helm"
        self._resources = {}

    @property
    def variables(self):
        return {"gpu_nova_deployer": self.name, "gpu_nova_deployer_dir": str(self.inputs)}

    def daemon_set(self, node, **labels):
        """The one that Kubernetes would run on this node."""
        labels["kubernetes.io/hostname"] = node
        (found,) = (each for each in self._resources["nova"] if each["kind"] == "DaemonSet" and _selects(each, labels))
        return found

    def file_of(self, program, node=None, **labels):
        """The program's nova.conf or placement.conf, as its pod mounts it from a Secret."""
        chart = program.partition("-")[0]
        is_compute = program == "nova-compute"
        owner = (
            self.daemon_set(node, **labels) if is_compute else self._named(chart, "Deployment", _DEPLOYMENTS[program])
        )
        pod = owner["spec"]["template"]["spec"]
        mounts = (mount for container in pod["containers"] for mount in container["volumeMounts"])
        mount = next(each for each in mounts if each["mountPath"] == f"/etc/{chart}/{chart}.conf")
        (volume,) = (each for each in pod["volumes"] if each["name"] == mount["name"])
        secret = self._named(chart, "Secret", volume["secret"]["secretName"])
        return base64.b64decode(secret["data"][mount["subPath"]]).decode()

    def mounted_paths(self, program):
        chart = program.partition("-")[0]
        is_compute = program == "nova-compute"
        owner = self.daemon_set("any") if is_compute else self._named(chart, "Deployment", _DEPLOYMENTS[program])
        containers = owner["spec"]["template"]["spec"]["containers"]
        return {mount["mountPath"] for container in containers for mount in container["volumeMounts"]}

    def _named(self, chart, kind, name):
        (found,) = (each for each in self._resources[chart] if (each["kind"], each["metadata"]["name"]) == (kind, name))
        return found

    def _upgrade(self, release, *arguments):
        documents = yaml.load_all(self._template(release, *arguments), yaml.CSafeLoader)
        self._resources[release] = [each for each in documents if each]

    def _template(self, *arguments):
        done = subprocess.run(
            [self._helm, "template", *arguments], env={"HOME": self.folder}, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
        return done.stdout


class OpenStackHelm(Cluster):
    name = "openstack_helm"

    def __init__(self, checkout, folder):
        super().__init__(folder, helm_major=4)
        for chart in CHARTS:
            place = self.inputs / "charts" / chart
            shutil.copytree(checkout("openstack-helm") / chart, place)
            shutil.copytree(checkout("openstack-helm") / "helm-toolkit", place / "charts/helm-toolkit")
        self._values_of = {}
        # `helm get values` needs a cluster. This chart prints the same: the given values, as Helm merged them.
        (folder / "echo/templates").mkdir(parents=True)
        (folder / "echo/Chart.yaml").write_text("{apiVersion: v2, name: echo, version: 1.0.0}")
        (folder / "echo/templates/values.yaml").write_text("{{ toYaml .Values }}")

    def install(self, nova, placement="{}"):
        for chart, text in zip(CHARTS, (nova, placement), strict=True):
            (self.inputs / f"{chart}.yaml").write_text(text)
            self.run(f"helm upgrade {chart} {self.inputs}/charts/{chart} --values {self.inputs}/{chart}.yaml")

    def export(self):
        for chart in CHARTS:
            self.run(f"helm get values {chart} --output yaml > {self.inputs}/deployed-{chart}.yaml")

    def run(self, command):
        for words in map(shlex.split, command.split(" && ")):
            match words:
                case ["helm", "upgrade", release, chart, *options]:
                    self._upgrade(release, chart, *options)
                    self._values_of[release] = self._template(release, self.folder / "echo", *options)
                case ["helm", "get", "values", release, "--output", "yaml", ">", path]:
                    Path(path).write_text(self._values_of[release])
                case _:
                    raise AssertionError(command)


class Atmosphere(Cluster):
    """Ansible evaluates what the roles hand to Helm, with their own variables and the inventory's."""

    name = "atmosphere"
    # These need Atmosphere's plugins or keys, and have none of Nova's options.
    LEFT_OUT = ("images", "network")
    ENDPOINTS = yaml.safe_load("""
        compute_metadata: {secret: metadata-secret}
        compute_novnc_vencrypt: {host_fqdn_override: {default: {tls: {secretName: vencrypt, issuerRef: {name: vnc}}}}}
    """)

    def __init__(self, checkout, folder):
        super().__init__(folder, helm_major=3)
        self._source = checkout("atmosphere")
        (self.inputs / "group_vars/all").mkdir(parents=True)
        (self.inputs / "hosts.ini").write_text("[controllers]\nctl1 ansible_connection=local\n")
        roles = [{"role": chart, "tags": [chart]} for chart in CHARTS]
        play = {"hosts": "controllers[0]", "gather_facts": False, "roles": roles}
        play["vars"] = {"openstack_helm_endpoints": self.ENDPOINTS}
        (folder / "openstack.yml").write_text(yaml.safe_dump([play]))
        for chart in CHARTS:
            self._copy_role(chart)

    def install(self, nova, placement="{}"):
        for chart, text in zip(CHARTS, (nova, placement), strict=True):
            indented = "".join(f"  {line}\n" for line in text.splitlines())
            variables = f"site_{chart}_helm_values:\n{indented}{WIRING.format(chart=chart)}"
            (self.inputs / f"group_vars/all/{chart}.yml").write_text(variables)
        self.run(f"ansible-playbook -i {self.inputs}/hosts.ini vexxhost.atmosphere.openstack --tags nova,placement")

    def run(self, command):
        words = shlex.split(command.replace("vexxhost.atmosphere.openstack", "openstack.yml"))
        Sandbox("kolla-ansible", self.folder).run(*words, variables={"ANSIBLE_REMOTE_TEMP": "/tmp"})
        for chart in words[words.index("--tags") + 1].split(","):
            self._upgrade(chart, self._source / "charts" / chart, "--values", self.folder / f"{chart}.json")

    def _copy_role(self, chart):
        def real(part):
            return yaml.safe_load((self._source / f"roles/{chart}/{part}/main.yml").read_text())

        plays = yaml.safe_load((self._source / "playbooks/openstack.yml").read_text())
        assert {"role": chart, "tags": [chart]} in [role for play in plays for role in play.get("roles", ())]
        (values,) = (task["kubernetes.core.helm"]["values"] for task in real("tasks") if "kubernetes.core.helm" in task)
        variables = real("vars")
        for key in self.LEFT_OUT:
            variables[f"_{chart}_helm_values"].pop(key, None)
        save = {"content": "{{ for_helm | to_json }}", "dest": str(self.folder / f"{chart}.json")}
        parts = {
            "defaults": real("defaults"),
            "vars": variables,
            "tasks": [{"copy": save, "vars": {"for_helm": values}}],
        }
        for part, content in parts.items():
            (self.folder / f"roles/{chart}/{part}").mkdir(parents=True)
            (self.folder / f"roles/{chart}/{part}/main.yml").write_text(json.dumps(content))


def _selects(daemon_set, labels):
    affinity = daemon_set["spec"]["template"]["spec"].get("affinity", {}).get("nodeAffinity", {})
    terms = affinity.get("requiredDuringSchedulingIgnoredDuringExecution", {}).get("nodeSelectorTerms", [{}])
    return any(
        all(
            (labels.get(each["key"]) in each["values"]) == (each["operator"] == "In")
            for each in term.get("matchExpressions", ())
        )
        for term in terms
    )
