# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, ClassVar

from ansible.errors import AnsibleError
from ansible.utils.display import Display

from ..module_utils._model.errors import GpuError
from ..plugin_utils._ansible.action import ControllerAction
from ..plugin_utils._report_dir import require_writable
from ..plugin_utils._variables.agreement import Choice, is_auto, is_explicit, some_hosts
from ..plugin_utils._variables.ansible_source import AnsibleSource, plain
from ..plugin_utils._variables.catalogue import (
    CLOUD,
    GUEST_TIMEOUT,
    JOBS,
    OF_EACH_HOST,
    OF_NOVA,
    REPORT_DIR,
    unread_values,
)
from ..plugin_utils._variables.check import Check
from ..plugin_utils._variables.host_lists import host_list


class ActionModule(ControllerAction):
    ARGUMENTS: ClassVar[dict[str, Any]] = {"job": {"type": "str", "choices": list(JOBS), "required": True}}

    def work(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        job, hostvars = arguments["job"], task_vars["hostvars"]
        in_run = dict.fromkeys(map(str, task_vars["ansible_play_hosts"]))
        if len(in_run) > 1:
            self._refuse_racing_hosts()
        source = AnsibleSource(self._task, self._templar)
        _refuse_empty_reinstatement(source, list(in_run))
        prefix = "gpu_plan" if job == "provision" else f"gpu_{job}"
        computes, controllers = (
            host_list(source, f"{prefix}_{kind}", list(in_run), hostvars) for kind in ("computes", "controllers")
        )
        guests = host_list(source, "gpu_verify_guests", list(in_run), hostvars) if job == "verify" else []
        hosts = list(dict.fromkeys([*in_run, *computes, *controllers]))

        check = Check(source, job, in_run)
        choices = check.settle(hosts)
        for host in hosts:
            check.check_host(host, [each for each in OF_EACH_HOST if each not in OF_NOVA], is_read=False)
            check.check_host(host, OF_NOVA, is_read=host in controllers)
        for guest in guests:
            check.check_host(guest, [GUEST_TIMEOUT], is_read="gpu_verify_answer" in hostvars[guest])
        check.look_for_misspellings(hosts)
        for warning in check.warnings.lines():
            Display().warning(warning)
        if errors := check.errors.lines():
            raise GpuError("\n".join(errors))

        require_writable(str(choices[REPORT_DIR.name].value))
        # The result becomes a fact, so it has the name of a host in place of the credentials.
        cloud = choices.pop(CLOUD.name)
        lacking = sorted(in_run.keys() - set(cloud.hosts))
        if not cloud.hosts and any(is_auto(source.value(host, CLOUD.name)) for host in lacking):
            raise GpuError("gpu_cloud is auto, and no host names a cloud. Give a name from clouds.yaml, or unset it.")
        return {
            **unread_values(task_vars.get("gpu_plan_settings", {})),
            **{name: choice.value for name, choice in choices.items()},
            "has_cloud": bool(cloud.hosts),
            "cloud_host": _lender(cloud, lacking, hostvars) if cloud.hosts and lacking else None,
        }

    def _refuse_racing_hosts(self) -> None:
        strategy = str(self._templar.template(self._task.get_play().strategy))
        if strategy.endswith(("free", "host_pinned")):
            raise GpuError(
                f"This play has the strategy {strategy}, in which hosts do not wait for each other. "
                "The roles of gpufleet.compute need all hosts at the same step. Add `strategy: linear` to the play."
            )


def _refuse_empty_reinstatement(source: AnsibleSource, in_run: list[str]) -> None:
    """The playbook `reinstate` would otherwise be a plain `provision`."""
    is_asked = "gpu_plan_reinstate" in source.names(in_run[0])
    if is_asked and not any(source.value(host, "gpu_reinstate") for host in in_run):
        raise GpuError("gpu_reinstate names no card. Name the cards, as in -e gpu_reinstate=0000:41:00.0")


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
