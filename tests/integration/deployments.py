"""Each deployer's way from the collection's inputs to the file that real Nova reads on the controller ctl1."""

import json
import sys
from pathlib import Path

import yaml
from ansible.inventory.manager import InventoryManager
from ansible.parsing.dataloader import DataLoader
from ansible.vars.manager import VariableManager

from gpulab.cloud.settings import ini

CONF = "/etc/nova/nova.conf"
KOLLA = Path(sys.prefix, "share/kolla-ansible/ansible")
KOLLA_ROLES = {"nova-compute": "nova-cell", "nova-conductor": "nova-cell", "nova-api": "nova", "nova-scheduler": "nova"}
CONTROL_PROGRAMS = ("nova-conductor", "nova-scheduler", "nova-api")


def wait_for_api(site):
    """For a playbook that follows a restart. The lab's own connection waits by itself."""
    site.cloud.compute.get("/flavors").raise_for_status()


def restart_control_plane(site):
    site.host("ctl1").run(["systemctl", "restart", *CONTROL_PROGRAMS])
    wait_for_api(site)


def kolla_sources(program):
    """The custom files that Kolla's role merges over its own template."""
    steps = yaml.safe_load((KOLLA / f"roles/{KOLLA_ROLES[program]}/tasks/config.yml").read_text())
    sources = next(step["merge_configs"]["sources"] for step in steps if step["name"] == "Copying over nova.conf")
    return [source.replace("{{ item.key }}", program) for source in sources[1:]]


def run_kolla_merges(site, folder, host, sources_by_dest):
    """With Kolla's own merge_configs. Its custom config is `config` in the folder."""
    if not (folder / "action_plugins").exists():
        (folder / "action_plugins").symlink_to(KOLLA / "action_plugins")
    tasks = [{"merge_configs": {"sources": sources, "dest": dest}} for dest, sources in sources_by_dest.items()]
    playbook = folder / "reconfigure.yml"
    playbook.write_text(yaml.safe_dump([{"hosts": host, "gather_facts": False, "tasks": tasks}]))
    run = site.playbook(playbook, variables={"node_custom_config": str(folder / "config")})
    assert run.rc == 0, run.output


class Deployer:
    """`template` is the controller's nova.conf without GPU options, and `own` the operator's part of that."""

    name = ""

    def __init__(self, site, folder, template, own):
        self.site, self.folder, self.template, self.own = site, folder, template, own
        self.variables = {"gpu_nova_deployer": self.name, "gpu_nova_deployer_dir": str(self.prepare())}
        site.host("ctl1").write(CONF, template)

    def apply(self):
        self.render()
        restart_control_plane(self.site)


class Kolla(Deployer):
    name = "kolla"

    def prepare(self):
        (self.folder / "config").mkdir()
        (self.folder / "nova.conf.j2").write_text(self.template)
        return self.folder / "config"

    def render(self):
        """The lab's three services share one file."""
        sources = dict.fromkeys(source for program in CONTROL_PROGRAMS for source in kolla_sources(program))
        run_kolla_merges(self.site, self.folder, "ctl1", {CONF: [f"{self.folder}/nova.conf.j2", *sources]})


class OpenStackAnsible(Deployer):
    """Ansible's own precedence gives the variables. No registry has os_nova, so `render` stands in for its template."""

    name = "openstack_ansible"
    GROUPS = ("nova_all", "nova_api_os_compute", "nova_conductor", "nova_scheduler", "placement_api")
    DEFAULT_FILTERS = ("ComputeFilter", "ComputeCapabilitiesFilter", "ImagePropertiesFilter")

    def prepare(self):
        inventory = {"_meta": {"hostvars": {"ctl1": {}}}} | {name: {"hosts": ["ctl1"]} for name in self.GROUPS}
        (self.folder / "openstack_inventory.json").write_text(json.dumps(inventory))
        (self.folder / "inventory.yml").write_text(
            json.dumps({name: {"hosts": {"ctl1": None}} for name in self.GROUPS})
        )
        return self.folder

    def render(self):
        loader = DataLoader()
        inventory = InventoryManager(loader, [str(self.folder / "inventory.yml")])
        variables = VariableManager(loader, inventory).get_vars(host=inventory.get_host("ctl1"))
        filters = ",".join((*self.DEFAULT_FILTERS, *variables["nova_scheduler_extra_filters"]))
        parts = [
            self.template,
            *(ini({"pci": {"alias": alias}}) for alias in variables["nova_pci_alias"]),
            ini({"filter_scheduler": {"enabled_filters": filters}}),
            ini(variables["nova_nova_conf_overrides"]),
        ]
        self.site.host("ctl1").write(CONF, "\n".join(parts))


class Rhoso(Deployer):
    """The export stands for the cluster, and each patched customServiceConfig follows the lab's own file."""

    name = "edpm"

    def prepare(self):
        self.export({"apiServiceTemplate": {"customServiceConfig": self.own}, "cellTemplates": {"cell0": {}}})
        return self.folder

    def export(self, nova):
        resource = {"kind": "OpenStackControlPlane", "spec": {"nova": {"template": nova}}}
        (self.folder / "controlplane.yaml").write_text(yaml.safe_dump(resource))

    def render(self):
        nova = yaml.safe_load((self.folder / "gpufleet-controlplane-patch.yaml").read_text())["spec"]["nova"][
            "template"
        ]
        self.export(nova)
        conductor = nova["cellTemplates"]["cell0"]["conductorServiceTemplate"]
        templates = (nova["apiServiceTemplate"], nova["schedulerServiceTemplate"], conductor)
        texts = (self.template, *(each["customServiceConfig"] for each in templates))
        self.site.host("ctl1").write(CONF, "\n".join(texts))
