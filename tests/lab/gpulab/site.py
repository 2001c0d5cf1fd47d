"""A site that is up, for tests and the demo."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import yaml

from gpulab import lifecycle, playbook, spec
from gpulab.cloud import actions, servers
from gpulab.cloud.servers import MICROVERSION, Server
from gpulab.errors import LabError
from gpulab.folder import SiteFolder
from gpulab.handle import Gpu, Host
from gpulab.services.images import IMAGE_ID

if TYPE_CHECKING:
    from openstack.connection import Connection

# `systemctl restart` returns before an API listens again.
_RETRIES: dict[str, Any] = {"connect_retries": 240, "connect_retry_delay": 0.25}


class Site:
    def __init__(self, directory: Path | str = ".lab") -> None:
        self.folder = SiteFolder(Path(directory))
        if not self.folder.marker.exists():
            raise LabError(f"No site is up in {self.folder.path}. Start one with `python -m gpulab up`.")
        self.spec = spec.parse(spec.read(self.folder.site_file))
        self.hosts = {name: Host(name, self.folder.host(name)) for name in self.spec.hosts}

    @classmethod
    def up(
        cls,
        site: Path | str | Mapping[str, object],
        directory: Path | str = ".lab",
        progress: lifecycle.Progress = lambda message: None,
    ) -> Self:
        """Start the site that a file, or a mapping of the same form, describes."""
        document = dict(site) if isinstance(site, Mapping) else spec.read(Path(site))
        lifecycle.up(document, SiteFolder(Path(directory)), progress)
        return cls(directory)

    def down(self) -> None:
        lifecycle.down(self.folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.down()

    def host(self, name: str) -> Host:
        if name not in self.hosts:
            raise LabError(f"This site has no host {name!r}. Choose from: {', '.join(self.hosts)}.")
        return self.hosts[name]

    def playbook(
        self,
        plays: Path | str | Sequence[Mapping[str, object]],
        *arguments: str,
        variables: Mapping[str, object] | None = None,
        echo: bool = False,
    ) -> playbook.PlaybookRun:
        """Run a playbook, given by name, by path or as a list of plays. `variables` become extra vars."""
        with tempfile.NamedTemporaryFile("w", suffix=".yml", dir=self.folder.path) as inline:
            if not isinstance(plays, Path | str):
                yaml.safe_dump(list(plays), inline, sort_keys=False)
                inline.flush()
                plays = inline.name
            command = ["-i", str(self.folder.inventory), "-e", json.dumps(variables or {}), *arguments, str(plays)]
            environment = {"OS_CLIENT_CONFIG_FILE": str(self.folder.clouds)} if self.spec.cloud else {}
            return playbook.run(command, environment, echo=echo)

    @cached_property
    def cloud(self) -> Connection:
        """The administrator's openstacksdk connection."""
        return self.connect("lab")

    def connect(self, cloud: str) -> Connection:
        """Connect as one of the entries of the site's clouds.yaml. A request waits for an API that is restarting."""
        if not self.spec.cloud:
            raise LabError("This site has `cloud: false`.")
        import openstack  # Takes a second, which a site without a cloud should not pay.

        settings = yaml.safe_load(self.folder.clouds.read_text())["clouds"][cloud]
        return openstack.connect(load_yaml_config=False, load_envvars=False, **_RETRIES, **settings)

    def boot(self, flavor: str, *, host: str | None = None, name: str | None = None, cloud: str = "lab") -> Server:
        """Boot a server and wait until it is ACTIVE or in ERROR."""
        return self.boot_many(flavor, 1, host=host, name=name, cloud=cloud)[0]

    def boot_many(
        self, flavor: str, count: int, *, host: str | None = None, name: str | None = None, cloud: str = "lab"
    ) -> list[Server]:
        """Boot servers side by side. Each has a request of its own, so some may fail while others boot."""
        owner = self.cloud if cloud == "lab" else self.connect(cloud)
        hypervisor = self.spec.hosts[self.host(host).name].hostname if host else None
        names = [name or flavor] if count == 1 else [f"{name or flavor}-{number + 1}" for number in range(count)]
        created = []
        for each in names:
            created.append(servers.create(owner, flavor, each, hypervisor))
            # The scheduler tries one provider on each host, so requests that race can fail while GPUs are free.
            servers.wait_until_scheduled(self.cloud, created[-1])
        return [servers.wait_until_settled(self.cloud, server_id) for server_id in created]

    def servers(self) -> list[Server]:
        return servers.list_all(self.cloud)

    def stop(self, server: Server) -> Server:
        return servers.act(self.cloud, server.id, "os-stop")

    def start(self, server: Server) -> Server:
        return servers.act(self.cloud, server.id, "os-start")

    def reboot(self, server: Server, *, wait: bool = True) -> Server:
        """Reboot a server hard, which defines its domain afresh and can bring it out of ERROR."""
        return self._act(server, "reboot", {"type": "HARD"}, wait)

    def pause(self, server: Server, *, wait: bool = True) -> Server:
        """Freeze a server, which goes on holding its devices."""
        return self._act(server, "pause", None, wait)

    def unpause(self, server: Server, *, wait: bool = True) -> Server:
        return self._act(server, "unpause", None, wait)

    def suspend(self, server: Server, *, wait: bool = True) -> Server:
        """Save a server's memory and stop it. Nova detaches its devices first, and the definition keeps them."""
        return self._act(server, "suspend", None, wait)

    def resume(self, server: Server, *, wait: bool = True) -> Server:
        return self._act(server, "resume", None, wait)

    def refresh(self, server: Server) -> Server:
        return servers.show(self.cloud, server.id)

    def wait(self, server: Server) -> Server:
        """Wait for the end of the server's latest action. If it failed, raise LabError with Nova's reason."""
        return actions.finish(self.cloud, self.folder, server.id)

    def migrate(self, server: Server, host: str | None = None, confirm: bool = True, *, wait: bool = True) -> Server:
        """Migrate a server cold. Without `confirm`, or without `wait`, it ends in VERIFY_RESIZE."""
        moved = self._act(server, "migrate", {"host": self._nova_host(host)}, wait)
        return self.confirm(moved) if confirm and wait else moved

    def resize(self, server: Server, flavor: str, confirm: bool = True, *, wait: bool = True) -> Server:
        """Give a server another flavor. Without `confirm`, or without `wait`, it ends in VERIFY_RESIZE."""
        moved = self._act(server, "resize", {"flavorRef": servers.flavor_id(self.cloud, flavor)}, wait)
        return self.confirm(moved) if confirm and wait else moved

    def confirm(self, server: Server, *, wait: bool = True) -> Server:
        return self._act(server, "confirmResize", None, wait)

    def revert(self, server: Server, *, wait: bool = True) -> Server:
        return self._act(server, "revertResize", None, wait)

    def live_migrate(self, server: Server, host: str | None = None, *, wait: bool = True) -> Server:
        return self._act(server, "os-migrateLive", {"host": self._nova_host(host), "block_migration": "auto"}, wait)

    def shelve(self, server: Server, *, wait: bool = True) -> Server:
        """Shelve a server. Nova offloads it too, unless its host sets `shelved_offload_time`."""
        return self._act(server, "shelve", None, wait)

    def unshelve(self, server: Server, host: str | None = None, *, wait: bool = True) -> Server:
        """Unshelve a server. Naming the host takes Nova 26."""
        if host is None:
            return self._act(server, "unshelve", None, wait)
        return self._act(server, "unshelve", {"host": self._nova_host(host)}, wait, microversion="2.91")

    def evacuate(self, server: Server, host: str | None = None, *, wait: bool = True) -> Server:
        """Rebuild a server on another host, after `fail_host` of its own."""
        return self._act(server, "evacuate", {"host": self._nova_host(host)} if host else {}, wait)

    def rebuild(self, server: Server, image: str = IMAGE_ID, *, wait: bool = True) -> Server:
        return self._act(server, "rebuild", {"imageRef": image}, wait)

    def snapshot(self, server: Server, name: str | None = None, *, wait: bool = True) -> Server:
        """Save a server as an image, by default under the name SERVER-snapshot."""
        return self._act(server, "createImage", {"name": name or f"{server.name}-snapshot"}, wait)

    def fail_host(self, name: str) -> None:
        """Power a host off and force its nova-compute down, so that its servers can be evacuated."""
        self.host(name).power_off()
        servers.force_down(self.cloud, self.spec.hosts[name].short_hostname, down=True)

    def recover_host(self, name: str) -> None:
        """Undo `fail_host`. As it starts, nova-compute removes what evacuated servers left behind."""
        self.host(name).power_on()
        self.host(name).wait_for_nova()
        servers.force_down(self.cloud, self.spec.hosts[name].short_hostname, down=False)

    def delete(self, *doomed: Server) -> None:
        """Delete servers, and wait until they and their allocations are gone."""
        servers.delete(self.cloud, [server.id for server in doomed])

    def gpus(self, server: Server) -> list[Gpu]:
        """The devices in the server's libvirt domain, whatever Nova believes."""
        domains = {
            self.spec.hosts[name].hostname: domain
            for name, host in self.hosts.items()
            for domain in host.domains()
            if domain.uuid == server.id
        }
        if len(domains) > 1:  # An unconfirmed resize, or an evacuation, has left one behind.
            return domains[str(self.refresh(server).hypervisor)].gpus
        return [gpu for domain in domains.values() for gpu in domain.gpus]

    def _act(
        self,
        server: Server,
        action: str,
        arguments: Mapping[str, object] | None,
        wait: bool,
        microversion: str = MICROVERSION,
    ) -> Server:
        servers.call(self.cloud, "POST", f"/servers/{server.id}/action", {action: arguments}, microversion)
        return self.wait(server) if wait else self.refresh(server)

    def _nova_host(self, name: str | None) -> str | None:
        return self.spec.hosts[self.host(name).name].short_hostname if name else None
