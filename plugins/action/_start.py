# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from ansible.errors import AnsibleError

from ..module_utils._cloud.canaries import require_image_id
from ..module_utils._model.errors import GpuError
from ..module_utils._model.wording import some_hosts
from ..plugin_utils._ansible.action import RoleAction
from ..plugin_utils._ansible.awx import refuse_slice
from ..plugin_utils._ansible.reader import FleetReader
from ..plugin_utils._ansible.run import JOBS, Job, Run
from ..plugin_utils._ansible.task_file import require_known_modules
from ..plugin_utils._repair.plan import QUARANTINING
from ..plugin_utils._report_dir import require_writable
from ..plugin_utils._variables.agreement import Choice, is_auto, is_blank, is_explicit
from ..plugin_utils._variables.ansible_source import AnsibleSource, plain
from ..plugin_utils._variables.check import Check
from ..plugin_utils._variables.fleet_variables import CLOUD, DEFAULTS, REPORT_DIR
from ..plugin_utils._variables.host_lists import host_list
from ..plugin_utils._variables.host_variables import CALLING, DEPLOYER_APPLY, GUEST_TIMEOUT, OF_EACH_HOST, OF_NOVA

_NOTHING_TO_DO = {
    "provision": "There is nothing to provision. Put the hosts that have GPUs in the group gpu_compute.",
    "audit": "There is nothing to audit. Put hosts in the group gpu_compute, or set gpu_audit_snapshots.",
    **{
        job: f"There is nothing to {job}. Put the hosts that have GPUs in the group gpu_compute."
        for job in ("repair", "verify", "adopt", "drain", "resume", "maintain", "decommission")
    },
}


class ActionModule(RoleAction):
    ARGUMENTS: ClassVar[dict[str, Any]] = {"job": {"type": "str", "choices": list(JOBS), "required": True}}

    def work(self, arguments: dict[str, Any]) -> dict[str, Any]:
        job = JOBS[arguments["job"]]
        if job.name == "provision" and not self.task_vars["groups"].get("gpu_compute"):
            raise GpuError(_NOTHING_TO_DO[job.name])
        if job.is_provisioning or job.is_maintenance:
            refuse_slice(self.task_vars)
        run = self._checked_run(job)
        reads_fleet = not run.settings["gpu_audit_snapshots"]
        if reads_fleet and not run.computes and job.name in _NOTHING_TO_DO:
            raise GpuError(_NOTHING_TO_DO[job.name])
        self._require_means(run)
        self._begin(run)
        if reads_fleet and (
            job.ends_with_audit or not (job.is_provisioning or job.is_maintenance or job.chooses_hosts)
        ):
            FleetReader(run, self.store, self.modules).list_servers()
        other_hosts = run.other_controllers if job.chooses_hosts else run.other_hosts
        return {
            **run.settings,
            "has_cloud": run.has_cloud,
            "other_hosts": other_hosts,
            "may_call_deployer": run.may_call_deployer and not self.modules.check_mode,
        }

    def _require_means(self, run: Run) -> None:
        job = run.job
        if job.needs_limit and run.compute_names <= run.in_run and not self.task_vars.get("ansible_limit"):
            raise GpuError(
                f"{job.name} would take every GPU host at once. Name the hosts, as in --limit {run.computes[0]}"
            )
        if (job.is_maintenance or job.is_decommissioning or job.chooses_hosts) and not run.has_cloud:
            raise GpuError(f"{job.name} needs the cloud's servers. Set gpu_cloud.")
        if job.is_maintenance and run.settings["gpu_verify_canaries"]:
            require_image_id(run.settings["gpu_verify_canary_image"])
        if tasks := run.settings["gpu_maintain_tasks"]:
            require_known_modules(tasks, self._loader, [*(self._task.collections or ()), "ansible.legacy"])

    def _begin(self, run: Run) -> None:
        """What an earlier batch or role has read of other hosts still counts, if it was read for the same purpose."""
        earlier = self.store.run.load()
        self.store.begin(run, keeps_hosts=bool(earlier and earlier.job.variables == run.job.variables))
        failed = run.in_run.difference(self.task_vars["ansible_play_hosts"])
        for name in (*self.task_vars["ansible_play_batch"], *failed, *run.other_controllers):
            self.store.host(str(name)).clear()

    def _checked_run(self, job: Job) -> Run:
        hostvars = self.task_vars["hostvars"]
        # Under a play's own `serial`, the other batches are hosts to which guests may move.
        takes_batch = job.is_maintenance or job.is_decommissioning
        in_run = dict.fromkeys(map(str, self.task_vars["ansible_play_batch" if takes_batch else "ansible_play_hosts"]))
        if len(in_run) > 1:
            self._refuse_racing_hosts()
        source = AnsibleSource(self._task, self._templar)
        is_reinstatement = _is_reinstatement(source, list(in_run))
        prefix = "gpu_plan" if job.is_provisioning or job.is_maintenance else f"gpu_{job.name}"
        computes, controllers = (
            host_list(source, f"{prefix}_{kind}", list(in_run), hostvars) for kind in ("computes", "controllers")
        )
        guests = host_list(source, "gpu_verify_guests", list(in_run), hostvars) if job.name == "verify" else {}
        hosts = list(dict.fromkeys([*in_run, *computes, *controllers]))

        check = Check(source, job.variables, in_run)
        choices = check.settle(hosts)
        for host in hosts:
            check.check_host(host, [each for each in OF_EACH_HOST if each not in OF_NOVA], is_read=False)
            check.check_host(host, OF_NOVA, is_read=host in controllers)
        for guest in guests:
            check.check_host(guest, [GUEST_TIMEOUT], is_read="gpu_verify_answer" in hostvars[guest])
        check.look_for_misspellings(hosts)
        self.terminal.warn(check.warnings.lines())
        if errors := check.errors.lines():
            raise GpuError("\n".join(errors))

        require_writable(str(choices[REPORT_DIR.name].value))
        # The run is stored, so it has the name of a host in place of the credentials.
        cloud = choices.pop(CLOUD.name)
        lacking = sorted(in_run.keys() - set(cloud.hosts))
        if not cloud.hosts and any(is_auto(source.value(host, CLOUD.name)) for host in lacking):
            raise GpuError("gpu_cloud is auto, and no host names a cloud. Give a name from clouds.yaml, or unset it.")
        covered = in_run if takes_batch else map(str, self.task_vars["ansible_play_hosts_all"])
        settings: dict[str, Any] = DEFAULTS | {name: choice.value for name, choice in choices.items()}
        return Run(
            job=job,
            computes=tuple(computes),
            controllers=tuple(controllers),
            in_run=frozenset(() if job.chooses_hosts else covered),
            settings=settings,
            has_cloud=bool(cloud.hosts),
            cloud_host=_lender(cloud, lacking, hostvars) if cloud.hosts and lacking else None,
            is_reinstatement=is_reinstatement,
            reads_all_computes=takes_batch
            or job.chooses_hosts
            or any(name in QUARANTINING for name in settings["gpu_repair_findings"])
            or (job.purpose is not None and _may_drain(source, in_run)),
            may_call_deployer=job.variables in CALLING and _asks_for_calls(source, in_run),
            batch_sizes=_batch_sizes(job, choices),
        )

    def _refuse_racing_hosts(self) -> None:
        strategy = str(self._templar.template(self._task.get_play().strategy))
        if strategy.endswith(("free", "host_pinned")):
            raise GpuError(
                f"This play has the strategy {strategy}, in which hosts do not wait for each other. "
                "The roles of gpufleet.compute need all hosts at the same step. Add `strategy: linear` to the play."
            )


def _is_reinstatement(source: AnsibleSource, in_run: list[str]) -> bool:
    """Without a card, the playbook `reinstate` would be a plain `provision`."""
    is_asked = "__gpu_plan_reinstate" in source.names(in_run[0])
    if is_asked and not any(source.value(host, "gpu_reinstate") for host in in_run):
        raise GpuError("gpu_reinstate names no card. Name the cards, as in -e gpu_reinstate=0000:41:00.0")
    return is_asked


def _may_drain(source: AnsibleSource, in_run: Iterable[str]) -> bool:
    return any(not is_blank(source.value(host, "gpu_drain_moves")) for host in in_run)


def _asks_for_calls(source: AnsibleSource, in_run: Iterable[str]) -> bool:
    typed = (source.value(host, DEPLOYER_APPLY.name) for host in in_run)
    return any(DEPLOYER_APPLY.parse(DEPLOYER_APPLY.name, each) for each in typed if not is_blank(each))


def _batch_sizes(job: Job, choices: Mapping[str, Choice]) -> Any:
    """Unlike provisioning, a roll takes one host at a time unless gpu_serial is set."""
    if job.needs_limit or not (job.purpose and job.purpose.reboots):
        return None
    return choices["gpu_serial"].value if choices["gpu_serial"].hosts else [1]


def _lender(cloud: Choice, lacking: list[str], hostvars: Any) -> str:
    """A host whose gpu_cloud the other hosts can read."""
    for host in cloud.hosts:
        try:
            if is_explicit(CLOUD, plain(hostvars[host].get(CLOUD.name))):
                return host
        except AnsibleError:
            continue
    raise GpuError(
        f"gpu_cloud is empty on {some_hosts(lacking)}. It cannot be taken from {some_hosts(cloud.hosts)}, "
        "because it depends on variables of the play there. Set it for all hosts."
    )
