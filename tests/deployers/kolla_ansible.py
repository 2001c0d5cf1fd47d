"""A deployment host with the real Kolla-Ansible, which renders every host's files into a folder of its own."""

import re
import shutil

import yaml
from deployers.sandbox import Sandbox

# With enable_cells a controller has all of these.
CONTROL_PROGRAMS = ("nova-api", "nova-scheduler", "nova-conductor", "nova-super-conductor", "placement-api")
_RENDERING_TASKS = re.compile(r"Ensuring config directories exist|Copying over (nova|placement)\.conf")
# A task asks the running cloud for its hypervisors, through a container.
_TOOLBOX = """from ansible.plugins.action import ActionBase


class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        return {"resources": []}
"""


class KollaAnsible:
    def __init__(self, folder):
        self.sandbox = Sandbox("kolla-ansible", folder)
        self.folder, self.config, self.inventory = folder, folder / "config", folder / "multinode"
        self._shipped = self.sandbox.prefix / "share/kolla-ansible"

    def prepare(self, *, control, compute, **settings):
        """`settings` go into globals.yml."""
        self.config.mkdir(exist_ok=True)
        self._write_inventory({"control": control, "network": control, "compute": compute})
        defaults = {
            "kolla_internal_vip_address": "127.0.0.250",
            "network_interface": "lo",
            "node_config_directory": f"{self.folder}/hosts/{{{{ inventory_hostname }}}}",
            "kolla_ansible_setup_gather_subset": ["!all", "network", "processor_count"],
            "nova_console": "none",
            "enable_nova_ssh": False,
            "enable_loadbalancer": False,  # the tag nova would also write its files, into folders that are not there
            "ansible_connection": "local",
            "ansible_become": False,
            "ansible_python_interpreter": str(self.sandbox.python),
        }
        (self.folder / "globals.yml").write_text(yaml.safe_dump(defaults | settings))
        # kolla-genpwd would spend seconds on keys that nothing uses here.
        passwords = (self._shipped / "etc_examples/kolla/passwords.yml").read_text()
        (self.folder / "passwords.yml").write_text(re.sub(r"(?m):$(?!\n )", ": kolla-secret", passwords))
        self._write_short_playbook()
        return self

    def reconfigure(self, *arguments):
        """The real command, with only those tasks of the roles that render Nova's and Placement's settings."""
        cache = {"ANSIBLE_CACHE_PLUGIN": "jsonfile", "ANSIBLE_CACHE_PLUGIN_CONNECTION": self.folder / "facts"}
        playbook = self.folder / "short/site.yml"
        return self.sandbox.run("kolla-ansible", *arguments, "--playbook", playbook, variables=cache)

    def render_all(self):
        return self.reconfigure("reconfigure", "--inventory", self.inventory, "--configdir", self.folder)

    def genconfig(self):
        """Every task of the roles that writes a file. It takes several times as long."""
        plugins = self.folder / "toolbox"
        plugins.mkdir(exist_ok=True)
        (plugins / "kolla_toolbox.py").write_text(_TOOLBOX)
        words = ("genconfig", "--tags", "nova,placement", "--inventory", self.inventory, "--configdir", self.folder)
        return self.sandbox.run("kolla-ansible", *words, variables={"ANSIBLE_ACTION_PLUGINS": plugins})

    def rendered(self, host):
        """The text of each program's settings."""
        files = {program: self.file_of(host, program) for program in ("nova-compute", *CONTROL_PROGRAMS)}
        return {program: file.read_text() for program, file in files.items() if file.exists()}

    def file_of(self, host, program):
        return self.folder / "hosts" / host / program / f"{program.partition('-')[0]}.conf"

    def _write_inventory(self, hosts_by_group):
        """The shipped groups, with these hosts in place of the examples."""
        shipped = (self._shipped / "ansible/inventory/multinode").read_text()
        groups = {"monitoring": (), "storage": (), "deployment": (), **hosts_by_group}
        own = "".join("\n".join([f"[{group}]", *hosts, ""]) for group, hosts in groups.items())
        self.inventory.write_text(own + shipped[shipped.index("[baremetal:children]") :])

    def _write_short_playbook(self):
        ansible, short = self._shipped / "ansible", self.folder / "short"
        short.mkdir()
        for name in ("action_plugins", "filter_plugins", "group_vars", "gather-facts.yml"):
            (short / name).symlink_to(ansible / name)
        plays = [{"import_playbook": "gather-facts.yml"}]
        for role in ("placement", "nova", "nova-cell"):
            _copy_with_rendering_tasks(ansible / "roles" / role, short / "roles" / role)
            play = _play_that_applies(role, ansible)
            hosts = [pattern for pattern in play["hosts"] if not pattern.startswith("&enable_")]
            plays.append(play | {"hosts": hosts})
        (short / "site.yml").write_text(yaml.safe_dump(plays))


def _copy_with_rendering_tasks(role, copy):
    shutil.copytree(role, copy, ignore=shutil.ignore_patterns("tasks", "handlers"))
    tasks = yaml.safe_load((role / "tasks/config.yml").read_text())
    (copy / "tasks").mkdir()
    kept = [task for task in tasks if _RENDERING_TASKS.fullmatch(task["name"])]
    (copy / "tasks/main.yml").write_text(yaml.safe_dump(kept))


def _play_that_applies(role, ansible):
    plays = (play for name in ("site.yml", "nova.yml") for play in yaml.safe_load((ansible / name).read_text()))
    return next(play for play in plays if play["name"] == f"Apply role {role}" and "roles" in play)
