"""The installed collection under ansible-runner, given what AWX gives a job. The tests share a site, in order."""

import itertools
import json
from dataclasses import dataclass

import pytest
import yaml
from manual.pages import page
from package.artifact import Environment, copy_sources

from gpulab import Site

TITANS = ["0000:04:00.0", "0000:05:00.0"]
HOSTS = {
    "ctl1": {"controller": True},
    "gpu1": {"cards": [{"model": "titan-x", "address": TITANS}]},
    "gpu2": {"cards": [{"model": "t4", "address": "0000:3b:00.0"}]},
}
SIZE = {"vcpus": 2, "ram": 2048, "disk": 10}
POOLS = [
    {"name": "titanx", "profile": "passthrough", "cards": "TITAN X", "flavors": [{"name": "whole", **SIZE}]},
    {"name": "t4", "profile": "T4-8Q", "flavors": [{"name": "vgpu", **SIZE}]},
]
SLICES = 2  # ctl1 with gpu2, and gpu1 without the controller that has its alias
JOB_IDS = itertools.count(1)


@dataclass(frozen=True)
class Job:
    status: str
    output: str
    artifacts: dict


class Runner:
    def __init__(self, site, tools):
        self.site, self.tools = site, tools
        self.reports = tools.folder / "reports"

    def launch(self, playbook, slice_number=None, **variables):
        job_id = next(JOB_IDS)
        variables |= {"awx_job_id": job_id, "awx_job_template_name": "GPUs", "reports": str(self.reports)}
        variables |= {"awx_workflow_job_id": 100, "awx_workflow_job_name": "GPUs" if slice_number else "Nightly"}
        private = self.tools.folder / f"job{job_id}"
        files = {
            "project/job.yml": playbook,
            "inventory/hosts.json": json.dumps(self._inventory(slice_number)),
            "env/extravars": json.dumps(variables),
            "env/envvars": json.dumps({"OS_CLIENT_CONFIG_FILE": str(self.site.folder.clouds)}),
        }
        for name, text in files.items():
            (private / name).parent.mkdir(parents=True, exist_ok=True)
            (private / name).write_text(text)
        ran = self.tools.run("ansible-runner", "run", private, "--playbook=job.yml", "--ident=run", check=False)
        events = [json.loads(path.read_text()) for path in private.glob("artifacts/run/job_events/*.json")]
        recaps = [event["event_data"] for event in events if event["event"] == "playbook_on_stats"]
        assert recaps, ran.stdout + ran.stderr
        return Job((private / "artifacts/run/status").read_text(), ran.stdout, recaps[0].get("artifact_data", {}))

    def _inventory(self, slice_number):
        everything = yaml.safe_load(self.site.folder.inventory.read_text())["all"]
        everything["vars"] |= {"gpu_cloud": "lab", "gpu_pools": POOLS}
        names = sorted(HOSTS)[slice_number - 1 :: SLICES] if slice_number else HOSTS
        for group in (everything, *everything["children"].values()):
            group["hosts"] = {name: variables for name, variables in group["hosts"].items() if name in names}
        return {"all": everything}


def importing(name):
    return f"- ansible.builtin.import_playbook: gpufleet.compute.{name}\n"


def from_the_manual(name):
    return next(block.text for block in page("docs/guides/awx.md").blocks if block.file_name == name)


def report(folder, name="audit.json"):
    return {key: value for key, value in json.loads((folder / name).read_text()).items() if key != "taken"}


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    tools = Environment("tools", tmp_path_factory.mktemp("awx"))
    tools.install(copy_sources(tmp_path_factory.mktemp("checkout")))
    with Site.up({"hosts": HOSTS}, tmp_path_factory.mktemp("site")) as site:
        yield Runner(site, tools)


def test_a_slice_does_not_provision(runner):
    job = runner.launch(importing("provision"), slice_number=1)

    assert job.status == "failed"
    assert "This job is a slice" in job.output
    assert runner.site.host("gpu2").writes() == []


def test_a_whole_job_in_a_workflow_provisions(runner):
    job = runner.launch(importing("provision"))

    assert job.status == "successful", job.output
    assert [len(runner.site.gpus(runner.site.boot(flavor))) for flavor in ("whole", "vgpu")] == [1, 1]


def test_the_other_playbooks_run(runner):
    job = runner.launch("".join(map(importing, ("verify", "adopt", "repair"))))

    assert job.status == "successful", job.output
    assert len(report(runner.site.folder.report, "verify.json")["guests"]) == 2
    assert "T4-8Q" in (runner.site.folder.report / "pools/gpu2.yml").read_text()


def test_the_snapshots_of_slices_merge_into_the_report_of_a_whole_run(runner):
    gpu1 = runner.site.host("gpu1")
    (idle,) = set(TITANS) - {gpu.address for domain in gpu1.domains() for gpu in domain.gpus}
    gpu1.kill_card(idle)
    # No slice has both sides of this disagreement.
    gpu1.run(["sed", "-i", "/^alias/s/type-PCI/type-PF/", "/etc/nova/nova.conf"])
    assert runner.launch(importing("audit")).status == "failed"
    whole = report(runner.site.folder.report)
    assert {"card-dead", "alias-differs"} <= {finding["id"] for finding in whole["findings"]}

    slices = [runner.launch(from_the_manual("audit-slice.yml"), number + 1) for number in range(SLICES)]
    assert [job.status for job in slices] == ["successful"] * SLICES, slices
    merge = runner.launch(from_the_manual("audit-merge.yml"), **slices[0].artifacts | slices[1].artifacts)

    assert "The audit found" in merge.output
    assert report(runner.reports / "100") == whole
    alone = [finding["id"] for folder in runner.reports.glob("100/*/") for finding in report(folder)["findings"]]
    assert "card-dead" in alone
    assert "alias-differs" not in alone
