"""OpenStack-Ansible's wrapper, inventory and roles, in the places where its bootstrap script puts them."""

import re
import shutil

import yaml
from deployers.sandbox import ENVIRONMENTS, Sandbox

ROOT = "/opt/openstack-ansible"
ROLES_OF_NOVA = {"2025.1": "openstack-ansible-os_nova-2025.1", "2026.1": "openstack-ansible-os_nova"}
# Of each role, the tasks that lead to the service's file. The others install packages and fill databases.
CONFIGURING_TASKS = {
    "os_nova": {
        "main.yml": "Gather variables for|ing nova_mdev_detect tasks",
        "nova_post_install.yml": "Set nova config facts|Generate nova config",
    },
    "os_placement": {"main.yml": "Gather variables for", "placement_post_install.yml": "Copy placement configs"},
}
MDEV_BUS = "/sys/class/mdev_bus"


def user_config(computes, *, containers):
    """The addresses are reserved for documentation, and nothing connects to them."""
    network = {"container_bridge": "br-mgmt", "container_type": "veth", "container_interface": "eth1", "type": "raw"}
    network |= {"ip_from_q": "management", "group_binds": ["all_containers", "hosts"], "is_management_address": True}
    controller = {"ctl1": {"ip": "192.0.2.10", "no_containers": not containers}}
    return {
        "cidr_networks": {"management": "192.0.2.0/24"},
        "used_ips": ["192.0.2.1,192.0.2.50"],
        "global_overrides": {
            "internal_lb_vip_address": "192.0.2.2",
            "external_lb_vip_address": "192.0.2.3",
            "management_bridge": "br-mgmt",
            "provider_networks": [{"network": network}],
        },
        **dict.fromkeys(("shared_infra_hosts", "compute_infra_hosts", "placement_infra_hosts"), controller),
        "compute_hosts": {name: {"ip": f"192.0.2.{20 + number}"} for number, name in enumerate(computes)},
    }


class OpenStackAnsible:
    """`inputs` is its /etc/openstack_deploy. `release` is that of the os_nova role."""

    def __init__(self, checkout, folder, *, release="2026.1", computes=("gpu1",), containers=False):
        self.folder, self.inputs = folder, folder / "openstack_deploy"
        self.source = checkout("openstack-ansible")
        self._mounts = [
            (self.source, ROOT),
            (ENVIRONMENTS / "kolla-ansible", "/opt/ansible-runtime"),
            (checkout("openstack-ansible-plugins"), "/etc/ansible/ansible_collections/openstack/osa"),
            (checkout("ansible-config_template"), "/etc/ansible/ansible_collections/openstack/config_template"),
            (folder / "roles", "/etc/ansible/roles"),
            (folder / "bin", "/usr/local/bin"),
            "/etc/os-release",
        ]
        self._install_wrapper()
        self._install_role("os_nova", checkout(ROLES_OF_NOVA[release]))
        self._install_role("os_placement", checkout("openstack-ansible-os_placement"))
        for role in yaml.safe_load((self.source / "ansible-role-requirements.yml").read_text()):
            (folder / "roles" / role["name"]).mkdir(exist_ok=True)  # Ansible must find it to parse the playbooks
        secrets = yaml.safe_load((self.source / "etc/openstack_deploy/user_secrets.yml").read_text())
        self.write("user_secrets.yml", dict.fromkeys(secrets, "input-secret"))
        self.write("user_variables.yml", {"nova_virt_type": "kvm"})
        self.write("openstack_user_config.yml", user_config(computes, containers=containers))
        self.run(f"/opt/ansible-runtime/bin/python {ROOT}/inventory/dynamic_inventory.py --list")

    @property
    def variables(self):
        return {"gpu_nova_deployer": "openstack_ansible", "gpu_nova_deployer_dir": str(self.inputs)}

    def write(self, name, variables):
        (self.inputs / name).parent.mkdir(parents=True, exist_ok=True)
        (self.inputs / name).write_text(yaml.safe_dump(variables))

    def run(self, line, *, readable=(), check=True):
        sandbox = Sandbox("kolla-ansible", self.folder, [*self._mounts, *readable])
        variables = {"OSA_CONFIG_DIR": self.inputs, "ANSIBLE_LOG_PATH": "/tmp/log", "ANSIBLE_REMOTE_TEMP": "/tmp"}
        return sandbox.run("sh", "-c", f"PATH=/usr/local/bin:$PATH; {line}", variables=variables, check=check)

    def configure(self, limit, cards_of=None, *, check=True):
        """Run the roles' configuring tasks. The search for mdev types sees the bus of the lab's host `cards_of`."""
        plays = [_play("nova_all", "os_nova"), _play("placement_all", "os_placement")]
        (self.folder / "configure.yml").write_text(yaml.safe_dump(plays, sort_keys=False))
        line = f"openstack-ansible configure.yml -e ansible_connection=local --limit {limit}"
        return self.run(line, readable=self._mdev_bus(cards_of) if cards_of else (), check=check)

    def rendered(self, host, name="nova.conf"):
        return (self.folder / f"{host}-{name}").read_text()

    def _mdev_bus(self, host):
        """The sandbox cannot enter a lab host, so it gets a copy of the folders."""
        copy = self.folder / "mdev_bus"
        shutil.rmtree(copy, ignore_errors=True)
        listing = host.run(f"cd {MDEV_BUS} && shopt -s nullglob && echo . */mdev_supported_types/*", check=False)
        for path in listing.stdout.split():
            (copy / path).mkdir(parents=True)
        return [(copy, MDEV_BUS)]

    def _install_wrapper(self):
        filled = {
            "OSA_CLONE_DIR": ROOT,
            "CURRENT_OSA_VERSION": "33.0.0",
            "OSA_INVENTORY_PATH": f"{ROOT}/inventory",
            "OSA_ANSIBLE_PYTHON_INTERPRETER": "/opt/ansible-runtime/bin/python",
            "OSA_ANSIBLE_FORKS": "2",
        }
        (self.folder / "bin").mkdir(parents=True)
        for source, name in (("openstack-ansible.sh", "openstack-ansible"), ("openstack-ansible.rc",) * 2):
            text = (self.source / "scripts" / source).read_text()
            (self.folder / "bin" / name).write_text(re.sub("|".join(filled), lambda word: filled[word[0]], text))
            (self.folder / "bin" / name).chmod(0o755)

    def _install_role(self, name, source):
        role = shutil.copytree(source, self.folder / "roles" / name, ignore=shutil.ignore_patterns(".git"))
        tasks = [
            task
            for file, names in CONFIGURING_TASKS[name].items()
            for task in yaml.safe_load((role / "tasks" / file).read_text())
            if re.search(names, task.get("name", ""))
        ]
        writing = tasks[-1]
        del writing["notify"]
        arguments = writing["openstack.config_template.config_template"]
        del arguments["owner"], arguments["group"]
        arguments["dest"] = f"{self.folder}/{{{{ inventory_hostname }}}}-{{{{ item.dest | basename }}}}"
        (role / "tasks/configure.yml").write_text(yaml.safe_dump(tasks, sort_keys=False))


def _play(group, role):
    defaults = {"name": "openstack.osa.install_defaults", "defaults_from": "{{ install_method }}", "public": True}
    return {
        "hosts": group,
        "gather_subset": ["!all", "min", "processor_count"],
        "vars": {"nova_management_address": "{{ management_address }}"},
        "tasks": [{"include_role": defaults}, {"include_role": {"name": role, "tasks_from": "configure.yml"}}],
    }
