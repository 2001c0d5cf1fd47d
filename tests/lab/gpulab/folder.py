"""Where things are in a site's folder."""

from pathlib import Path

# The folder from which `gpulab` can be imported.
SOURCE_ROOT = Path(__file__).resolve().parent.parent
# What Python loads first when Ansible starts it.
STARTUP = SOURCE_ROOT / "startup"
# Where hosts see the site's `cloud` folder. It is the same for every site, so cached databases can name it.
CLOUD_INSIDE = Path("/run/gpulab-cloud")
LIBVIRT_URI = "test:///run/libvirt-test/node.xml"


class HostFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.enter = path / "enter"
        self.ssh = path / "ssh"
        self.scratch = path / "scratch"
        self.logs = path / "log"
        self.console = self.logs / "console.log"


class SiteFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.marker = self.path / ".gpulab"
        self.site_file = self.path / "site.yml"
        self.inventory = self.path / "inventory.yml"
        self.clouds = self.path / "clouds.yaml"
        self.report = self.path / "report"
        self.cloud = self.path / "cloud"

    def host(self, name: str) -> HostFolder:
        return HostFolder(self.path / "hosts" / name)
