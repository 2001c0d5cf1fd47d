# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, ClassVar

from ..plugin_utils._ansible.action import RoleAction
from ..plugin_utils._ansible.reader import FleetReader, now
from ..plugin_utils._explain import report
from ..plugin_utils._explain.cases import MOST_SERVERS, Question
from ..plugin_utils._explain.inquiry import Inquiry
from ..plugin_utils._report_dir import write_report


class ActionModule(RoleAction):
    ARGUMENTS: ClassVar[dict[str, Any]] = {
        "stage": {"type": "str", "choices": ["first", "rest", "answer"], "required": True}
    }

    def work(self, arguments: dict[str, Any]) -> dict[str, Any]:
        run = self.current_run
        records = list(map(FleetReader(run, self.store, self.modules).record, run.hosts))
        hosts: list[str] = []
        with self.modules.cloud() as cloud:
            inquiry = self.store.inquiry.load() or Inquiry.begin(cloud, Question.of(run.settings), records)
            if arguments["stage"] == "first":
                hosts = inquiry.choose_first(cloud, records)
            elif arguments["stage"] == "rest":
                hosts = inquiry.choose_rest(cloud, records)
            else:
                inquiry.complete_hosts(cloud, records)
        self.store.inquiry.save(inquiry)
        if arguments["stage"] == "answer":
            answers = [diagnosis.answer() for diagnosis in inquiry.diagnoses(records)]
            folder = write_report(run.report_dir, {report.FILE: report.as_json(answers, now())})
            cut = [f"Only the newest {MOST_SERVERS} servers were looked at."] if len(answers) == MOST_SERVERS else []
            self.terminal.show([*report.lines(answers), *cut, f"Report: {folder / report.FILE}"])
        return {"hosts": [name for name in hosts if name not in run.controllers]}
