"""nvidia-smi. Its work is done in gpulab.kernel.smi."""

from gpulab.tools import relay


def main() -> int:
    return relay.run("nvidia-smi")
