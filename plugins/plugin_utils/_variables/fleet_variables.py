"""The variables of which one value holds for all hosts.

Their defaults are here, because a role's default would look like an explicit value.
"""

from __future__ import annotations

from .._repair.allowance import DEFAULT_SHARE
from . import values
from .variable import CHANGING, JOBS, MAINTENANCE, PROVISIONING, Variable

_JUDGING = ("provision", "repair", "audit")
_CANARIES = ("verify", "resume", "maintain")

CLOUD = Variable(
    "gpu_cloud",
    parse=values.cloud,
    jobs=JOBS,
    meaning="The cloud, with an administrator's credentials: a name from `clouds.yaml`, or a mapping like an entry of "
    "that file. `drain`, `resume`, `maintain`, `decommission`, `explain` and `verify` need it. Without it, the other "
    "playbooks skip Placement, the flavors and the servers. Provisioning then withdraws nothing that Placement offers, "
    "and `repair` removes no mdev.",
)
REPORT_DIR = Variable(
    "gpu_report_dir",
    parse=values.path,
    jobs=(*JOBS, "capture"),
    default="gpu-report",
    meaning="The folder for reports and for the rendered Nova settings, on the machine that runs Ansible. A relative "
    "path starts from the folder in which you run Ansible.",
)
_EXPLAINED = {
    "server": "The id or the name of the server to explain. With neither a server nor a flavor, every GPU server in "
    "`ERROR` is explained.",
    "flavor": "The id or the name of the flavor to explain. Together with a server, it is the flavor that the server "
    "is to be resized to.",
    "project": "The id or the name of the project that is to boot the flavor. Without it, no quota is checked.",
    "image": "The id or the name of the image that the flavor is to boot.",
    "zone": "The availability zone that the flavor is to boot in. Without it, Nova's `default_schedule_zone` counts, "
    "or else any zone.",
}

OF_THE_FLEET = (
    CLOUD,
    REPORT_DIR,
    Variable(
        "gpu_nova_pci_in_placement",
        parse=values.switch_or_auto,
        jobs=PROVISIONING,
        default="auto",
        meaning="Whether Nova schedules PCI devices through Placement. `auto` turns that on only where it affects "
        "nothing but the pools. `true` turns it on in spite of other aliases and devices, and `false` never turns it "
        "on. Nova cannot stop reporting PCI devices to Placement once it has started.",
    ),
    Variable(
        "gpu_flavors_recreate",
        parse=values.switch,
        jobs=PROVISIONING,
        default=False,
        meaning="Nova cannot change the size or the visibility of a flavor. With `true`, a flavor that differs in "
        "those is deleted and made again under the same id. With `false`, the run is refused.",
    ),
    Variable(
        "gpu_isolate_hosts",
        parse=values.switch,
        jobs=(*CHANGING, "audit"),
        unset="each host stays as it is",
        added="0.3.0",
        meaning="`true` keeps servers without a GPU off the GPU hosts, and `false` opens those hosts to them again.",
    ),
    Variable(
        "gpu_serial",
        parse=values.batches,
        jobs=("provision", "maintain", "repair"),
        default=[values.ALL_AT_ONCE],
        unset="all hosts at once, but one at a time where hosts are drained and rebooted",
        ordered=True,
        meaning="How many compute hosts are changed at a time. Only the playbooks read it, so give a play of your own "
        "a `serial`.",
    ),
    Variable(
        "gpu_audit_fail_on",
        parse=values.fail_on,
        jobs=_JUDGING,
        default="error",
        meaning="Which findings make the run fail. With `error` only errors do, with `warning` warnings do too, and "
        "with `never` none do.",
    ),
    Variable(
        "gpu_audit_ignore",
        parse=values.acceptances,
        jobs=(*_JUDGING, *MAINTENANCE),
        default=[],
        meaning="The findings that you accept. Each entry has an `id`, a `subject` and a `reason`, and may have a "
        "`host` and an `until` date. An accepted finding fails no run, is not repaired, and keeps no host out of "
        "service.",
    ),
    Variable(
        "gpu_audit_snapshots",
        parse=values.paths,
        jobs=("audit",),
        default=[],
        meaning="Saved `snapshot.json` files to audit together. No host and no cloud is then asked.",
    ),
    Variable(
        "gpu_repair_findings",
        parse=values.repairs,
        jobs=("repair",),
        default=["card-dead", "mdev-missing", "mdev-stranded", "provider-stale"],
        meaning="The ids of the findings to repair. You can add `allocation-orphaned`. You can also add "
        "`card-missing`, `card-remap-failed`, `card-xid`, `card-ecc-errors`, `card-pcie-errors` and "
        "`card-remap-pending`, each of which quarantines the card.",
    ),
    Variable(
        "gpu_repair_quarantine_share",
        parse=values.share,
        jobs=("repair",),
        default=DEFAULT_SHARE,
        added="0.3.0",
        meaning="No card is quarantined for its health if more than this share of its pool's cards, in the whole "
        "fleet, would then be out of service. Dead cards and those in `gpu_quarantine` count towards the share, but "
        "they are always quarantined.",
    ),
    Variable(
        "gpu_verify_agent_servers",
        parse=values.names,
        jobs=("verify",),
        default=[],
        meaning="The ids or names of the servers that may be entered through the QEMU guest agent.",
    ),
    Variable(
        "gpu_verify_canaries",
        parse=values.switch,
        jobs=_CANARIES,
        default=False,
        meaning="Whether to boot canaries: short-lived servers, one of each GPU flavor on each host that can serve it.",
    ),
    Variable(
        "gpu_verify_canary_image",
        parse=values.text,
        jobs=_CANARIES,
        default="",
        meaning="The id of a Linux image that runs user data. Canaries need it.",
    ),
    Variable(
        "gpu_verify_canary_flavors",
        parse=values.names,
        jobs=_CANARIES,
        default=[],
        meaning="The names of the flavors to boot as canaries. An empty list means all GPU flavors.",
    ),
    Variable(
        "gpu_verify_canary_timeout",
        parse=values.seconds,
        jobs=_CANARIES,
        default=600,
        meaning="The seconds that a canary has at each of three steps: to be scheduled, to report, and to be deleted.",
    ),
    *(
        Variable(
            f"gpu_explain_{name}", parse=values.text, jobs=("explain",), default="", added="0.3.0", meaning=meaning
        )
        for name, meaning in _EXPLAINED.items()
    ),
    Variable(
        "gpu_maintain_tasks",
        parse=values.task_file,
        jobs=("maintain",),
        default="",
        added="0.3.0",
        meaning="A file of your own tasks, such as a kernel or firmware upgrade. They run as root on an emptied host "
        "before the driver is installed and the host reboots. If the run is killed meanwhile, the next run repeats "
        "them. A relative path starts from the folder in which you run Ansible.",
    ),
    Variable(
        "gpu_decommission_service",
        parse=values.switch,
        jobs=("decommission",),
        default=False,
        added="0.3.0",
        meaning="Whether nova-compute is also stopped and disabled, and its service deleted from Nova. The host must "
        "have no servers at all. This cannot be undone, and Nova forgets the host's aggregates and its zone.",
    ),
)

DEFAULTS = {variable.name: variable.default for variable in OF_THE_FLEET if variable is not CLOUD}
