"""What a host's files tell its kernel at boot."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Startup:
    command_line: str
    nvidia_version: str | None = None  # of the vGPU driver on disk
    blocked_modules: list[str] = field(default_factory=list)
    listed_modules: list[str] = field(default_factory=list)
    # Each is an address, the vendor and device that it must have, and a driver.
    overrides: list[tuple[str, int, int, str]] = field(default_factory=list)

    def turns_on(self, iommu: str) -> bool:
        """Intel's is off by default here, and the last word about it wins. Nothing undoes another `off`."""
        words = [word.partition("=") for word in self.command_line.split()]
        options = [(key, option) for key, _, value in words for option in value.split(",")]
        if ("iommu", "off") in options or iommu == "none":
            return False
        if iommu == "amd":
            return ("amd_iommu", "off") not in options
        return [option for key, option in options if key == "intel_iommu" and option in ("on", "off")][-1:] == ["on"]
