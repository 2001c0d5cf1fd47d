"""Deployers that no package registry has."""

import os
from pathlib import Path

import pytest

# For each checkout, its repository as OWNER/NAME, and its branch or tag.
SOURCES = {
    "openstack-ansible": ("openstack/openstack-ansible", "stable/2026.1"),
    "openstack-ansible-plugins": ("openstack/openstack-ansible-plugins", "stable/2026.1"),
    "openstack-ansible-os_nova": ("openstack/openstack-ansible-os_nova", "stable/2026.1"),
    "openstack-ansible-os_nova-2025.1": ("openstack/openstack-ansible-os_nova", "stable/2025.1"),
    "openstack-ansible-os_placement": ("openstack/openstack-ansible-os_placement", "master"),
    "ansible-config_template": ("openstack/ansible-config_template", "3.0.0"),
    "openstack-operator": ("openstack-k8s-operators/openstack-operator", "main"),
    "edpm-ansible": ("openstack-k8s-operators/edpm-ansible", "main"),
    "kolla": ("openstack/kolla", "stable/2026.1"),
    "openstack-helm": ("openstack/openstack-helm", "master"),
    "atmosphere": ("vexxhost/atmosphere", "main"),
    "python-osism": ("osism/python-osism", "main"),
    "osism-defaults": ("osism/defaults", "main"),
}


@pytest.fixture(scope="session")
def checkout():
    """checkout(NAME) is that work tree in the folder CHECKOUTS."""

    def find(name):
        folder = os.environ.get("CHECKOUTS") or pytest.fail("Set CHECKOUTS to a folder of checkouts.", pytrace=False)
        path = Path(folder, name).resolve()
        if not path.is_dir():
            repository, branch = SOURCES[name]
            pytest.fail(f"{path} is missing. Clone {branch} of {repository} from GitHub there.", pytrace=False)
        return path

    return find
