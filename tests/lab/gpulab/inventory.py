"""The files with which plain `ansible-playbook` and `openstack` reach a site."""

import yaml

from gpulab.cloud import accounts
from gpulab.cloud.endpoints import Endpoints
from gpulab.folder import LIBVIRT_URI, SiteFolder
from gpulab.spec import HostSpec, SiteSpec


def write(site: SiteSpec, folder: SiteFolder) -> None:
    variables: dict[str, object] = {"gpu_libvirt_uri": LIBVIRT_URI, "gpu_report_dir": str(folder.report)}
    if site.cloud:
        endpoints = Endpoints.load(folder)
        clouds = {name: _cloud(account, endpoints) for name, account in accounts.CLOUDS.items()}
        folder.clouds.write_text(yaml.safe_dump({"clouds": clouds}, sort_keys=False))
        variables["gpu_cloud"] = clouds["lab"]
    everything = {
        "vars": variables,
        "hosts": {name: _host_variables(host, folder) for name, host in site.hosts.items()},
        "children": {
            "gpu_compute": {"hosts": dict.fromkeys(host.name for host in site.computes)},
            "gpu_controllers": {"hosts": dict.fromkeys(host.name for host in site.controllers)},
        },
    }
    folder.inventory.write_text(yaml.safe_dump({"all": everything}, sort_keys=False))


def _cloud(account: accounts.Account, endpoints: Endpoints) -> dict[str, object]:
    return {"auth_type": "password", "auth": account.auth(endpoints), "region_name": accounts.REGION}


def _host_variables(host: HostSpec, folder: SiteFolder) -> dict[str, object]:
    return {
        # Given the short name, testinfra would run the real ssh itself. Given this one, it goes through Ansible.
        "ansible_connection": "ansible.builtin.ssh",
        "ansible_ssh_executable": str(folder.host(host.name).ssh),
        "ansible_ssh_args": "",
        "ansible_ssh_transfer_method": "piped",
        "ansible_ssh_use_tty": False,
        "ansible_pipelining": True,
        # Ansible needs no sudo to become the user that it already is.
        "ansible_user": "root",
        "ansible_python_interpreter": "/usr/bin/python3",
        **host.variables,
    }
