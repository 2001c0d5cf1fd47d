"""The real Kayobe in front of a Kolla-Ansible: its command line, and its role that generates the custom config."""

import yaml
from deployers.sandbox import Sandbox

# By Kayobe's release, the Nova that it deploys.
RELEASES = {18: 31, 19: 32, 20: 33, 21: 34}
# Kayobe joins its base configuration, and then these.
ENVIRONMENTS = ("gpus", "production")
_RECORDER = '#!/bin/sh\necho "${0##*/} $*" >>"$KAYOBE_CONFIG_PATH/../calls"\n'


class Kayobe:
    def __init__(self, release, kolla):
        self.kolla, self.sandbox = kolla, Sandbox(f"kayobe-{release}", kolla.folder)
        self.folder = kolla.folder / "kayobe"
        self.base = self.folder / "etc"
        self.layers = [self.base, *(self.base / "environments" / name for name in ENVIRONMENTS)]
        self._ansible, self._recorders = self.sandbox.prefix / "share/kayobe/ansible", self.folder / "venv/bin"

    def prepare(self):
        for folder in (*(layer / "kolla/config" for layer in self.layers), self.base / "inventory", self._recorders):
            folder.mkdir(parents=True)
        (self.layers[-1] / ".kayobe-environment").write_text(yaml.safe_dump({"dependencies": [ENVIRONMENTS[0]]}))
        (self.kolla.folder / "inventory").mkdir()
        (self.kolla.folder / "inventory/overcloud").symlink_to(self.kolla.inventory)
        (self._recorders / "activate").touch()
        for name in ("ansible-playbook", "kolla-ansible"):
            (self._recorders / name).write_text(_RECORDER)
            (self._recorders / name).chmod(0o755)
        self._write_playbook()
        return self

    def calls_of(self, *arguments):
        """What `kayobe` would run, each call as a list of words."""
        calls = self.folder / "calls"
        calls.unlink(missing_ok=True)
        variables = {
            "PATH": f"{self._recorders}:{self.sandbox.prefix}/bin:/usr/bin",
            "KAYOBE_CONFIG_PATH": self.base,
            "KAYOBE_ENVIRONMENT": ENVIRONMENTS[-1],
            "KOLLA_CONFIG_PATH": self.kolla.folder,
            "KOLLA_VENV_PATH": self._recorders.parent,
        }
        output = self.sandbox.run("kayobe", *arguments, variables=variables).stdout
        assert "deprecated" not in output
        return [call.split() for call in calls.read_text().splitlines()]

    def reconfigure(self, *arguments):
        """Of the real command's calls, those two that render: Kayobe's own role, and Kolla-Ansible's deployment."""
        calls = self.calls_of(*arguments)
        (generation,) = (call for call in calls if call[-1].endswith("/kolla-openstack.yml"))
        (deployment,) = (call for call in calls if call[:2] == ["kolla-ansible", "deploy"])
        self.generate(*(["--tags", value_of("--tags", generation)] if "--tags" in generation else []))
        return self.kolla.reconfigure(*deployment[1:])

    def generate(self, *arguments):
        variables = {
            "ANSIBLE_ROLES_PATH": self._ansible / "roles",
            "ANSIBLE_ACTION_PLUGINS": self._ansible / "action_plugins",
        }
        self.sandbox.run("ansible-playbook", self.folder / "generate.yml", *arguments, variables=variables)

    def _write_playbook(self):
        """The real play also configures switches and Ironic, from an inventory of hardware."""
        real = yaml.safe_load((self._ansible / "kolla-openstack.yml").read_text())[-1]
        variables = {
            "kolla_enable_nova": True,
            "kolla_enable_placement": True,
            "kolla_libvirt_tls": False,
            "kolla_openstack_custom_config_paths_extra": list(map(str, self.layers)),
            "kolla_node_custom_config_path": str(self.kolla.config),
        }
        play = {"hosts": "localhost", "gather_facts": False, "tags": real["tags"], "vars": variables}
        (self.folder / "generate.yml").write_text(yaml.safe_dump([play | {"roles": ["kolla-openstack"]}]))


def value_of(flag, words):
    return words[words.index(flag) + 1]
