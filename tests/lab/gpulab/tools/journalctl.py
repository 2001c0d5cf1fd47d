"""journalctl. Its work is done in gpulab.host.journalctl."""

from gpulab.tools import relay


def main() -> int:
    return relay.run("journalctl")
