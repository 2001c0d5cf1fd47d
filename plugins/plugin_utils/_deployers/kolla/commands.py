"""The commands of Kolla-Ansible, and of the deployers that call it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ..change import KAYOBE, OSISM, DeployerChange
from ..command_line import concerns_placement, hosts_of, newest_known_major

# Kayobe 20, which deploys this Nova, is the first to pass its own --tags and --limit on to Kolla-Ansible. An older one
# would take them and then deploy every service on every host. Kayobe 21 has no -kt and -kl any more.
_NOVA_OF_KAYOBE_20 = 33


def argument_lists(changes: Sequence[DeployerChange]) -> list[list[str]]:
    destination, limit = changes[0].destination, ",".join(hosts_of(changes))
    roles = ["nova", "placement"] if concerns_placement(changes) else ["nova"]
    if destination.deployer == KAYOBE:
        return [_kayobe(roles, limit, newest_known_major(changes))]
    if destination.deployer == OSISM:
        return [_osism(role, limit, Path(destination.folder)) for role in roles]
    return [_kolla_ansible(roles, limit, Path(destination.folder))]


def _kolla_ansible(roles: Sequence[str], limit: str, folder: Path) -> list[str]:
    words = ["kolla-ansible", "reconfigure", "-t", ",".join(roles), "--limit", limit]
    if folder.name == "config" and folder.parent != Path("/etc/kolla"):
        words += ["--configdir", str(folder.parent)]
    return words


def _kayobe(roles: Sequence[str], limit: str, nova_major: int | None) -> list[str]:
    is_new = nova_major is not None and nova_major >= _NOVA_OF_KAYOBE_20
    tags_flag, limit_flag = ("-t", "--limit") if is_new else ("-kt", "-kl")
    return ["kayobe", "overcloud", "service", "deploy", tags_flag, ",".join(roles), limit_flag, limit]


def _osism(role: str, limit: str, folder: Path) -> list[str]:
    """OSISM takes the words before the role for itself, and gives those after it to Ansible."""
    words = ["osism", "apply", "-a", "reconfigure"]
    if folder.match("environments/kolla.*/files/overlays"):
        words += ["--sub", folder.parents[1].name.removeprefix("kolla.")]
    return [*words, role, "--limit", limit]
