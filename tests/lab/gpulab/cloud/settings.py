"""The configuration files that an operator would have written before thinking about GPUs."""

from collections.abc import Mapping
from pathlib import Path

from gpulab.cloud import accounts
from gpulab.cloud.endpoints import Endpoints
from gpulab.folder import CLOUD_INSIDE
from gpulab.spec import HostSpec

TRANSPORT_URL = "kombu+spool://nova:bus-secret@localhost/"

Sections = dict[str, dict[str, object]]


def database_url(name: str, folder: Path = CLOUD_INSIDE) -> str:
    return f"sqlite:///{folder}/{name}.db?timeout=60"


def ini(sections: Mapping[str, Mapping[str, object]]) -> str:
    return "\n".join(
        f"[{name}]\n" + "".join(f"{option} = {value}\n" for option, value in options.items())
        for name, options in sections.items()
    )


def nova(host: HostSpec, endpoints: Endpoints) -> str:
    sections: Sections = {
        "DEFAULT": {
            "log_dir": "/var/log/nova",
            "state_path": "/var/lib/nova",
            "my_ip": "127.0.0.1",
            "transport_url": TRANSPORT_URL,
            "report_interval": 3,
            "periodic_fuzzy_delay": 0,
        },
        "neutron": _credentials(endpoints),
        "oslo_concurrency": {"lock_path": "/var/lib/nova/locks"},
        "oslo_messaging_notifications": {"driver": "noop"},
        "oslo_messaging_rabbit": {"heartbeat_timeout_threshold": 0},
        "placement": _credentials(endpoints),
        "vnc": {"enabled": "false"},
    }
    if host.controller:
        sections |= {
            "api_database": _database("nova_api"),
            "conductor": {"workers": 1},
            "database": _database("nova_cell1"),
            "keystone_authtoken": _token_validation(endpoints),
            "quota": {"instances": -1, "cores": -1, "ram": -1},
            "scheduler": {"workers": 1},
        }
    if host.compute and host.packaging == "rdo":
        for name, options in HYPERVISOR.items():
            sections[name] = sections.get(name, {}) | options
    return ini(dict(sorted(sections.items()))) + (host.nova_conf and f"\n{host.nova_conf.rstrip()}\n")


# Debian keeps these in nova-compute.conf.
HYPERVISOR: Sections = {"DEFAULT": {"compute_driver": "libvirt.LibvirtDriver"}, "libvirt": {"virt_type": "kvm"}}


def placement(endpoints: Endpoints) -> str:
    return ini(
        {
            "DEFAULT": {"log_dir": "/var/log/placement"},
            "keystone_authtoken": _token_validation(endpoints),
            "placement_database": _database("placement"),
        }
    )


def keystone(folder: Path = CLOUD_INSIDE) -> str:
    keys = {"key_repository": folder / "keys"}
    return ini(
        {
            "DEFAULT": {"transport_url": "fake://"},
            "cache": {"enabled": "true", "backend": "dogpile.cache.memory"},
            "credential": keys,
            "database": _database("keystone", folder),
            "fernet_receipts": keys,
            "fernet_tokens": keys,
            "identity": {"password_hash_rounds": 4},
            "token": {"expiration": 86400},
        }
    )


def _database(name: str, folder: Path = CLOUD_INSIDE) -> dict[str, object]:
    return {"connection": database_url(name, folder), "sqlite_synchronous": "false"}


def _credentials(endpoints: Endpoints) -> dict[str, object]:
    return {"auth_type": "password", **accounts.SERVICE.auth(endpoints), "region_name": accounts.REGION}


def _token_validation(endpoints: Endpoints) -> dict[str, object]:
    return {"www_authenticate_uri": endpoints.urls["identity"], **_credentials(endpoints)}
