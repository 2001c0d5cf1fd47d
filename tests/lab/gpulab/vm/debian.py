"""A plain Debian system, as an archive. Only this step needs the network."""

from pathlib import Path

from gpulab.folder import SOURCE_ROOT
from gpulab.vm.cache import cached
from gpulab.vm.commands import run

# The card's driver is written for this release's kernel, Linux 6.1.
_RELEASE = "bookworm"
_DEFAULT_MIRROR = "http://deb.debian.org/debian"
_PACKAGES = SOURCE_ROOT / "vm/packages.txt"


def archive() -> Path:
    return cached("tar", [_PACKAGES], _bootstrap)


def _bootstrap(target: Path) -> None:
    run(
        *("unshare", "--mount", "mmdebstrap", "--variant=apt", "--architectures=amd64"),
        f"--include={','.join(_PACKAGES.read_text().split())}",
        "--dpkgopt=force-unsafe-io",
        "--dpkgopt=path-exclude=/usr/share/doc/*",
        "--dpkgopt=path-exclude=/usr/share/locale/*",
        # By default the initramfs holds most drivers, and takes minutes to build and to unpack under emulation.
        '--setup-hook=mkdir -p "$1/etc/initramfs-tools/conf.d"',
        '--setup-hook=echo MODULES=list >"$1/etc/initramfs-tools/conf.d/small"',
        *(_RELEASE, target, _mirror()),
    )


def _mirror() -> str:
    """The one that this machine's apt uses, if it uses Debian's archive."""
    known = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
    return next((uri for uri in known if uri.startswith("http")), _DEFAULT_MIRROR)
