"""systemctl. Its work is done in gpulab.host.systemctl."""

from gpulab.tools import relay


def main() -> int:
    return relay.run("systemctl")
