# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, ClassVar

from ansible.utils.display import Display

from ..module_utils._model.cloud import CloudFacts
from ..module_utils._model.data import from_data
from ..plugin_utils import _boot_archive
from ..plugin_utils._ansible.action import ControllerAction
from ..plugin_utils._fleet.survey import Survey
from ..plugin_utils._plan.fleet.declared import check_unused_entries, flavors_to_rehearse
from ..plugin_utils._plan.fleet.plan import Request, plan_fleet
from ..plugin_utils._plan.orders import no_orders, orders_by_host
from ..plugin_utils._plan.report import report_files
from ..plugin_utils._provision.deployer_dir import completed, rehearse
from ..plugin_utils._provision.driver_file import checked_path
from ..plugin_utils._report_dir import write_report


class ActionModule(ControllerAction):
    ARGUMENTS: ClassVar[dict[str, Any]] = {
        "computes": {"type": "list", "elements": "str", "required": True},
        "controllers": {"type": "list", "elements": "str", "required": True},
        "pci_in_placement": {"type": "raw", "required": True},
        "configures_nova": {"type": "bool", "required": True},
        "report_dir": {"type": "str", "required": True},
    }

    def work(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        computes, controllers, hostvars = arguments["computes"], arguments["controllers"], task_vars["hostvars"]
        # It is taken as registered: as an argument, Ansible would walk through every provider several times.
        cloud = task_vars["gpu_plan_cloud"].get("cloud_facts")
        found = (hostvars[name].get("gpu_plan_survey") for name in dict.fromkeys(computes + controllers))
        surveys = [from_data(Survey, each) for each in found if each]
        plan = plan_fleet(
            Request(
                surveys=completed(surveys, computes, hostvars),
                computes=computes,
                controllers=controllers,
                cloud=from_data(CloudFacts, cloud) if cloud else None,
                pci_in_placement=arguments["pci_in_placement"],
                check_mode=self._task.check_mode,
                configures_nova=arguments["configures_nova"],
            )
        )
        warnings = [*plan.warnings, *check_unused_entries(plan.scope)]
        rehearse(plan)
        orders = orders_by_host(plan, _boot_archive.digest())
        for driver in (each["driver"] for each in orders.values() if each["driver"] and each["driver"]["path"]):
            driver["path"] = checked_path(driver["path"], driver["checksum"])
        write_report(arguments["report_dir"], report_files(plan))
        for warning in warnings:
            Display().warning(warning)
        return {
            "orders": {survey.name: no_orders() for survey in surveys} | orders,
            "declared_flavors": flavors_to_rehearse(plan),
        }
