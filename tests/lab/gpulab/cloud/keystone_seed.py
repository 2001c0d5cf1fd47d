"""A program that creates Keystone's tables and the lab's accounts, given a keystone.conf."""

import sys
import uuid

from keystone import server
from keystone.cmd.bootstrap import Bootstrapper
from keystone.common import provider_api
from keystone.common.sql import upgrades

from gpulab.cloud import accounts


def main(config_file: str) -> None:
    del sys.argv[1:]  # oslo.config would read them as its own
    server.configure(config_files=[config_file])
    upgrades.offline_sync_database_to_version()

    bootstrapper = Bootstrapper()
    bootstrapper.admin_username = accounts.ADMIN.user
    bootstrapper.admin_password = accounts.ADMIN.password
    bootstrapper.project_name = accounts.ADMIN.project
    bootstrapper.admin_role_name = "admin"
    bootstrapper.region_id = accounts.REGION
    bootstrapper.bootstrap()

    for account in (accounts.SERVICE, accounts.RESEARCHER):
        _create(account)


def _create(account: accounts.Account) -> None:
    keystone = provider_api.ProviderAPIs
    common = {"domain_id": "default", "enabled": True}
    project_id = uuid.uuid4().hex
    keystone.resource_api.create_project(project_id, {"id": project_id, "name": account.project, **common})
    user = keystone.identity_api.create_user({"name": account.user, "password": account.password, **common})
    for role in keystone.role_api.list_roles():
        if role["name"] in account.roles:
            keystone.assignment_api.add_role_to_user_and_project(user["id"], project_id, role["id"])


if __name__ == "__main__":
    main(sys.argv[1])
