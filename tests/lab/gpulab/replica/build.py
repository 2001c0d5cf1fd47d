"""Starts a replica: a plain site first, then the original's state, then Nova with the original's settings."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from gpulab.errors import LabError
from gpulab.lifecycle import Progress
from gpulab.replica import devices, guests, nova_records, services, snapshot
from gpulab.replica.blueprint import Blueprint, draw
from gpulab.replica.placement import Placement
from gpulab.site import Site


def replicate(
    path: Path,
    directory: Path,
    hosts: Sequence[str] = (),
    nova_python: Path | None = None,
    progress: Progress = lambda message: None,
) -> tuple[Site, list[str]]:
    """The site, and a note on each thing that it does not reproduce."""
    try:
        blueprint = draw(snapshot.load(path), hosts)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise LabError(f"{path} is damaged ({error!r}). Take a new snapshot.") from error
    document = blueprint.site | ({"nova_python": str(nova_python.absolute())} if nova_python else {})
    site = Site.up(document, directory, progress)
    try:
        _fill(site, blueprint, progress)
    except BaseException:
        site.down()
        raise
    return site, blueprint.notes


def _fill(site: Site, blueprint: Blueprint, progress: Progress) -> None:
    notes, cloud = blueprint.notes, blueprint.cloud
    notes += _other_releases(site, blueprint)
    placement = Placement(site, blueprint)
    placement.copy_roots()
    progress("Booting the guests")
    copies = guests.boot_servers(site, blueprint, placement)
    guests.copy_flavors(site, blueprint)
    guests.disable_services(site, blueprint)

    progress("Giving them their GPUs")
    services.stop_computes(site)
    for host in blueprint.hosts:
        notes += [f"{host.name}: {note}" for note in devices.hand_out(site.host(host.name), host, copies)]
    nova_records.record(site.folder, blueprint, copies)
    lacking = dict.fromkeys(
        [*(each["id"] for each in cloud["servers"]), *(each["uuid"] for each in cloud["migrations"])]
    )
    placement.copy_children(lacking | {copy.original["id"]: copy.server.id for copy in copies})
    notes += ["The migrations that were under way are left out, with what they had allocated."] * bool(
        cloud["migrations"]
    )

    progress("Starting Nova with the site's settings")
    notes += _install_boot_unit(site, blueprint)
    notes += services.start_with_settings(site, blueprint)
    notes += placement.differences()
    for each in site.hosts.values():
        each.forget_writes()


def _other_releases(site: Site, blueprint: Blueprint) -> Iterator[str]:
    own = site.host(blueprint.hosts[0].name).run(["nova-manage", "--version"]).stdout.strip()
    versions = {
        host.record["nova"]["version"] or "an unknown release" for host in blueprint.hosts if host.record["nova"]
    }
    if others := sorted(version for version in versions if version.split(".")[0] != own.split(".")[0]):
        yield f"The replica runs Nova {own}, and the site {' and '.join(others)}. See --nova-python."


def _install_boot_unit(site: Site, blueprint: Blueprint) -> Iterator[str]:
    """The unit is the collection's own, so the collection installs it, as it did on the site."""
    names = [host.name for host in blueprint.hosts if (host.facts.get("boot_unit") or {}).get("enabled")]
    play = {"hosts": names, "gather_facts": False, "tasks": [{"gpufleet.compute.gpu_boot_unit": {}}]}
    if names and (run := site.playbook([play])).rc:
        yield f"The unit that restores the cards at boot could not be installed:\n{run.output}"
