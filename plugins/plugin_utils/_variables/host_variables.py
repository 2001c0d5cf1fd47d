"""The variables of which each host has its own value."""

from __future__ import annotations

from ...module_utils._host.domains import DEFAULT_URI
from .._deployers.calling import DEFAULT_SECONDS
from . import values
from .variable import CHANGING, JOBS, MAINTENANCE, PROVISIONING, CheckedLater, Variable

_REBOOTING = (*PROVISIONING, "maintain")
_DRAINING = ("provision", "drain", "maintain")
CALLING = ("provision", "maintain", "decommission")
_MONITOR = ("monitor",)

LIBVIRT_URI = Variable(
    "gpu_libvirt_uri",
    parse=values.text,
    jobs=(*JOBS, "capture"),
    unset=f"`{DEFAULT_URI}`",
    meaning="The address at which libvirt is asked for the host's guests.",
)
DEPLOYER_APPLY = Variable(
    "gpu_nova_deployer_apply",
    parse=values.switch,
    jobs=(*CHANGING, "maintain"),
    default=False,
    added="0.3.0",
    meaning="Whether the run calls the deployer for this host, waits for it, and goes on to the end. Otherwise the "
    "host is pending until you have run the deployer. `docs/deployers/README.md` says which deployers can be called, "
    "and by which playbooks. With it, no run prints a password that `gpu_nova_deployer_args` holds.",
)
GUEST_TIMEOUT = Variable(
    "gpu_verify_guest_timeout",
    parse=values.seconds,
    jobs=("verify",),
    default=30,
    meaning="The seconds that a guest has to list its GPUs.",
)

# These are also read on a host that is outside the run.
OF_NOVA = (
    Variable(
        "gpu_nova_version",
        parse=values.release,
        jobs=JOBS,
        unset="detected on each host",
        meaning="The release of Nova on the host, such as `31.1.0`, `2025.1` or `epoxy`.",
    ),
    Variable(
        "gpu_nova_config_files",
        parse=values.config_files,
        jobs=JOBS,
        unset="found from how each service starts",
        meaning="The configuration files that Nova reads, in the order in which it reads them.",
    ),
    Variable(
        "gpu_nova_deployer",
        parse=values.deployer,
        jobs=JOBS,
        unset="`packages` where that is detected, and otherwise `files`",
        meaning="The tool that writes Nova's files on the host. With `packages` the run edits the files itself, and "
        "with `files` it only renders the settings into the report folder. `docs/deployers/README.md` lists the other "
        "values.",
    ),
    Variable(
        "gpu_nova_deployer_dir",
        parse=values.text,
        jobs=JOBS,
        meaning="The folder that holds the deployer's inputs, on the machine that runs Ansible. The inputs are written "
        "only if `gpu_nova_deployer` is set too. A control plane that runs in pods is read from its export there.",
    ),
    LIBVIRT_URI,
)
OF_EACH_HOST = (
    *OF_NOVA,
    Variable(
        "gpu_nova_deployer_host",
        parse=values.text,
        jobs=(*CHANGING, "maintain"),
        unset="the host's name in the inventory",
        meaning="The name by which the deployer knows the host. It goes into the deployer's `--limit`, so it must not "
        "be the name of a group.",
    ),
    Variable(
        "gpu_nova_deployer_args",
        parse=values.text,
        jobs=(*CHANGING, "maintain"),
        meaning="Arguments to add to the deployer's command, such as `-i /etc/kolla/multinode`.",
    ),
    DEPLOYER_APPLY,
    Variable(
        "gpu_nova_deployer_program",
        parse=values.program,
        jobs=CALLING,
        unset="the deployer's usual name, found in `PATH`",
        added="0.3.0",
        meaning="The program that `gpu_nova_deployer_apply` calls, such as `/opt/kolla/bin/kolla-ansible`. Its folder "
        "comes first in the deployer's `PATH`, so a virtual environment need not be active.",
    ),
    Variable(
        "gpu_nova_deployer_timeout",
        parse=values.seconds,
        jobs=CALLING,
        default=DEFAULT_SECONDS,
        added="0.3.0",
        meaning="The seconds for one call of the deployer. After them it is stopped, and its hosts are pending.",
    ),
    Variable(
        "gpu_nova_node_set",
        parse=values.text,
        jobs=CHANGING,
        meaning="For the deployer `edpm`, the name of the compute host's `OpenStackDataPlaneNodeSet`.",
    ),
    Variable(
        "gpu_nova_node_set_service",
        parse=values.text,
        jobs=CHANGING,
        unset="the deployment runs every service of the node set",
        added="0.3.0",
        meaning="For the deployer `edpm`, the name of the `OpenStackDataPlaneService` that installs Nova on the node "
        "set. The deployment runs only that service.",
    ),
    Variable(
        "gpu_timeout",
        parse=values.seconds,
        jobs=(*CHANGING, *MAINTENANCE),
        unset="from 120 to 600, depending on the step",
        meaning="The seconds for each wait: for servers to finish building, for a service to restart, or for Placement "
        "to show a change.",
    ),
    Variable(
        "gpu_drain_moves",
        parse=values.moves,
        jobs=_DRAINING,
        unset="`[live]`",
        added="0.3.0",
        meaning="What a drain may do to a running guest, tried in the order given: `live` migration, `cold` migration "
        "or `stop`. `provision` drains a host for its reboot only if this variable is set.",
    ),
    Variable(
        "gpu_drain_timeout",
        parse=values.seconds,
        jobs=(*_DRAINING, "resume"),
        unset="3600",
        added="0.3.0",
        meaning="The seconds for one move of a guest. A live migration that takes longer is aborted.",
    ),
    Variable(
        "gpu_quarantine",
        parse=values.addresses,
        jobs=(*CHANGING, "audit"),
        meaning="The cards of this host to take out of scheduling. They stay out until the playbook `reinstate` "
        "returns them, and the audit gives a warning for each.",
    ),
    Variable(
        "gpu_host_reboot",
        parse=values.switch,
        jobs=PROVISIONING,
        unset="`false`",
        meaning="Whether a host that needs a reboot gets one. Otherwise it is reported as pending, and waits for you.",
    ),
    Variable(
        "gpu_host_reboot_with_guests",
        parse=values.switch,
        jobs=PROVISIONING,
        unset="`false`",
        meaning="Whether `gpu_host_reboot` also holds while any guest runs on the host, or libvirt does not answer.",
    ),
    Variable(
        "gpu_host_reboot_timeout",
        parse=values.seconds,
        jobs=_REBOOTING,
        unset="1800",
        meaning="The seconds to wait for a host to come back from a reboot.",
    ),
    Variable(
        "gpu_host_allow_unsafe_interrupts",
        parse=values.switch,
        jobs=PROVISIONING,
        unset="`false`",
        meaning="Whether guests get devices on a host without interrupt remapping. A guest can then attack the host. "
        "With `false`, such a host is refused.",
    ),
    GUEST_TIMEOUT,
)

# The monitor needs nothing of the fleet, so each host reads these by itself.
OF_THE_MONITOR = (
    Variable(
        "gpu_monitor_textfile_dir",
        parse=values.host_folder,
        jobs=_MONITOR,
        default="/var/lib/prometheus/node-exporter",
        added="0.3.0",
        meaning="The folder in node_exporter's `--collector.textfile.directory`, as the host sees it. It is made "
        "if it is missing. The default is that of Debian and Ubuntu.",
    ),
    Variable(
        "gpu_monitor_interval",
        parse=values.seconds,
        jobs=_MONITOR,
        default=60,
        added="0.3.0",
        meaning="The seconds from the end of one reading of the cards to the start of the next.",
    ),
    Variable(
        "gpu_monitor_smi_timeout",
        parse=values.smi_seconds,
        jobs=_MONITOR,
        default=30,
        added="0.3.0",
        meaning="The seconds that `nvidia-smi` may take in one reading, up to 120.",
    ),
    Variable(
        "gpu_monitor_forget_missing",
        parse=values.switch,
        jobs=_MONITOR,
        default=False,
        added="0.3.0",
        meaning="Whether to stop reporting the cards that are missing now, because you have taken them out.",
    ),
    Variable(
        "gpu_monitor_state",
        parse=values.state,
        jobs=_MONITOR,
        default="present",
        added="0.3.0",
        meaning="`present` installs the timer that writes the metrics, and `absent` removes it with its files.",
    ),
)

CHECKED_LATER = (
    CheckedLater(
        "gpu_pools",
        kind="a list of pools",
        jobs=JOBS,
        meaning="The kinds of GPU that guests can ask for. Each pool has a `name` and a `profile`, which is a vGPU "
        "type, `passthrough` or `sriov`. Its other keys choose its cards and declare its `flavors`, and "
        "`docs/reference/pools.md` explains them all. Provisioning needs pools on every compute host. The audit needs "
        "none, but compares the hosts with them where they are set.",
    ),
    CheckedLater(
        "gpu_reinstate",
        kind="a list of PCI addresses",
        jobs=("reinstate",),
        meaning="The quarantined cards to return to scheduling. The playbook `reinstate` needs it.",
    ),
    CheckedLater(
        "gpu_verify_server",
        kind="text",
        jobs=("verify",),
        unset="the guest's `openstack.id`, or else its name in the inventory",
        meaning="For a guest that is asked over SSH, the id or the name of its server in Nova.",
    ),
    CheckedLater(
        "gpu_host_driver",
        kind="a path or a URL",
        jobs=_REBOOTING,
        unset="no driver is installed",
        meaning="NVIDIA's zip archive, or the vGPU host driver from it. Give a path on the machine that runs Ansible, "
        "or an `http`, `https` or `file` URL that the host fetches.",
    ),
    CheckedLater(
        "gpu_host_driver_checksum",
        kind="text",
        jobs=_REBOOTING,
        meaning="The SHA-256, SHA-384 or SHA-512 checksum of `gpu_host_driver`. A URL needs one.",
    ),
    CheckedLater(
        "gpu_host_driver_version",
        kind="text",
        jobs=_REBOOTING,
        unset="read from the file's name",
        meaning="The version of the host driver, such as `550.90.05`. Set it if the file has been renamed.",
    ),
    CheckedLater(
        "gpu_host_driver_signing_key",
        kind="a path on the host",
        jobs=_REBOOTING,
        added="0.3.0",
        meaning="The private key that signs the driver's kernel modules for Secure Boot.",
    ),
    CheckedLater(
        "gpu_host_driver_signing_cert",
        kind="a path on the host",
        jobs=_REBOOTING,
        added="0.3.0",
        meaning="The certificate of `gpu_host_driver_signing_key`, in DER format.",
    ),
    CheckedLater(
        "vgpu_definitions",
        kind="a list",
        jobs=("adopt",),
        meaning="The variable of the role `stackhpc.linux.vgpu`, if you use that role. It is read for the cards that "
        "Nova does not offer as it defines them. Its other name, `vgpu_mig_definitions`, is read too.",
    ),
)
