"""What a host keeps about its cards from one boot to the next."""

import json
import re
from collections.abc import Iterator

from gpulab.replica.snapshot import Json

# A snapshot says what a script restores, and not how. Its stand-in mentions the same things and does nothing.
_MENTIONS = {
    "vfs": "sriov_numvfs",
    "mig-instances": "mig-parted",
    "mixed-sizes": "--set-heterogeneous-mode",
    "vgpu-types": "current_vgpu_type",
    "mdevs": "mdevctl start mdevs",
}
_PLAIN_PATH = re.compile(r"/(etc|var/spool/cron)(/\w[\w@:.+\\-]*)+")


def files(facts: Json, notes: list[str]) -> dict[str, str]:
    found = {**dict(_boot_tasks(facts, notes)), **dict(_mdev_definitions(facts, notes))}
    if facts.get("saved_layout"):
        found["/etc/gpufleet/layout.json"] = json.dumps(facts["saved_layout"], indent=2)
    if facts.get("quarantine"):
        found["/etc/gpufleet/quarantine.json"] = json.dumps({"cards": facts["quarantine"], "format": 1}, indent=2)
    if (facts.get("boot_unit") or {}).get("failures"):
        notes.append("What the last boot failed to restore is not on record.")
    if kernel := (facts.get("persistence") or {}).get("kernel_without_vgpu"):
        notes.append(f"The kernel {kernel}, which lacks the vGPU driver, is not installed.")
    return {path: text for path, text in found.items() if _PLAIN_PATH.fullmatch(path)}


def _boot_tasks(facts: Json, notes: list[str]) -> Iterator[tuple[str, str]]:
    for task in (facts.get("persistence") or {}).get("tasks", ()):
        addresses = (address for address in task["addresses"] if re.fullmatch(r"[0-9a-f:.]+", address))
        command = " ".join(["/bin/true", *(_MENTIONS[part] for part in task["parts"]), *addresses])
        yield task["file"], f"[Service]\nExecStart={command}\n" if task["file"].endswith(".service") else f"{command}\n"
        notes.append(f"{task['file']} is a stand-in that does nothing.")


def _mdev_definitions(facts: Json, notes: list[str]) -> Iterator[tuple[str, str]]:
    persistence = facts.get("persistence") or {}
    mdevs = {mdev["uuid"]: mdev for card in facts["cards"] for mdev in card["mdevs"]}
    for uuid in persistence.get("defined_mdevs", ()):
        if mdev := mdevs.get(uuid):
            start = "auto" if uuid in persistence["auto_mdevs"] else "manual"
            yield f"/etc/mdevctl.d/{mdev['parent']}/{uuid}", json.dumps({"mdev_type": mdev["type"], "start": start})
        else:
            notes.append(f"mdevctl's definition of {uuid} is left out, since its parent and type are not known.")
