"""The lab's command line."""

import argparse
import os
import signal
import sys
import time
from pathlib import Path

from gpulab import lifecycle
from gpulab.errors import LabError
from gpulab.folder import SiteFolder
from gpulab.replica.build import replicate
from gpulab.site import Site


def main(arguments: list[str]) -> int:
    # Split by hand, so that options of the lab and of the command cannot be confused.
    split = arguments.index("--") if "--" in arguments else len(arguments)
    options = _parser().parse_args(arguments[:split], argparse.Namespace(command=arguments[split + 1 :]))
    # A terminated `up` must clean up as an interrupted one does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        options.run(options)
    except LabError as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m gpulab", description="Simulated GPU hosts under real OpenStack.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, run, summary, positional in (
        ("up", _up, "start the site that a file describes", "site"),
        ("replica", _replica, "start a copy of the site that an audit's snapshot.json describes", "snapshot"),
        ("down", _down, "stop a site and delete its folder", None),
        ("status", _status, "list each host's units and domains", None),
        ("exec", _exec, "run `-- COMMAND` in a host, or else a shell", "host"),
        ("kill-card", _kill_card, "let a card fall off the PCI bus", "host"),
        ("revive-card", _revive_card, "make a dead card answer again", "host"),
    ):
        command = commands.add_parser(name, help=summary, description=summary)
        if positional:
            command.add_argument(positional)
        command.add_argument("--dir", type=Path, default=Path(".lab"), help="the site's folder (default: .lab)")
        command.set_defaults(run=run)
    for name in ("kill-card", "revive-card"):
        commands.choices[name].add_argument("address", help="the card's PCI address, such as 0000:04:00.0")
    replica = commands.choices["replica"]
    replica.add_argument("--hosts", default="", help="the hosts to copy, with commas between them (default: all)")
    replica.add_argument("--nova-python", type=Path, help="the interpreter of an environment with another Nova")
    return parser


def _up(options: argparse.Namespace) -> None:
    progress = _stopwatch()
    _show_ways_in(Site.up(options.site, options.dir, progress), progress)


def _replica(options: argparse.Namespace) -> None:
    progress, hosts = _stopwatch(), options.hosts.replace(",", " ").split()
    site, notes = replicate(Path(options.snapshot), options.dir, hosts, options.nova_python, progress)
    _show_ways_in(site, progress)
    for note in notes:
        # Names come from the site's tenants, and must not steer the terminal.
        print("Not reproduced:", "".join(each if each.isprintable() else " " for each in note))


def _stopwatch() -> lifecycle.Progress:
    began = time.monotonic()
    return lambda message: print(f"[{time.monotonic() - began:5.1f} s] {message}", flush=True)


def _show_ways_in(site: Site, progress: lifecycle.Progress) -> None:
    progress("The site is up")
    print(f"  ansible-playbook -i {site.folder.inventory} PLAYBOOK")
    if site.spec.cloud:
        print(f"  OS_CLIENT_CONFIG_FILE={site.folder.clouds} openstack --os-cloud lab hypervisor list")


def _down(options: argparse.Namespace) -> None:
    lifecycle.down(SiteFolder(options.dir))


def _status(options: argparse.Namespace) -> None:
    for host in Site(options.dir).hosts.values():
        print(host.name)
        for unit in host.run(["systemctl", "list-units", "--all"]).stdout.splitlines():
            print(f"  {unit}")
        for domain in host.domains():
            gpus = ", ".join(f"{gpu.name} on {gpu.address}" for gpu in domain.gpus) or "no GPU"
            print(f"  {domain.name} {'running' if domain.running else 'shut off'}: {gpus}")


def _kill_card(options: argparse.Namespace) -> None:
    Site(options.dir).host(options.host).kill_card(options.address)


def _revive_card(options: argparse.Namespace) -> None:
    Site(options.dir).host(options.host).revive_card(options.address)


def _exec(options: argparse.Namespace) -> None:
    enter = Site(options.dir).host(options.host).folder.enter
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the command would inherit that.
    os.execv(enter, [enter, *(options.command or ["bash"])])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
