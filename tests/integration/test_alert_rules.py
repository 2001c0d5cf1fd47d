"""When each alert rule fires, over hours of made-up series that promtool evaluates. test_metrics.py has real ones."""

import pytest
import yaml
from integration.prometheus import ALERTS, promtool, rules

CARD = 'card="0000:41:00.0"'
FREE = 'gpufleet_gpus{host="gpu1",pool="a100",state="free"}'
COUNTED = 'gpufleet_host_counted{host="gpu2"}'
AUDITED = "gpufleet_audit_timestamp_seconds{}"
WRITTEN = 'node_textfile_mtime_seconds{file="/var/lib/prometheus/node-exporter/gpufleet-health.prom"}'
NOW = "0+60x300"  # one value each minute, for five hours
HEALTHY = {
    "up{}": 1,
    FREE: 1,
    'gpufleet_gpus{host="gpu1",pool="a100",state="dead"}': 0,
    'gpufleet_gpus{host="gpu1",pool="a100",state="phantom"}': 0,
    'gpufleet_gpus{host="gpu1",pool="(not offered)",state="free"}': 0,
    'gpufleet_project_quota_left_gpus{project="research",pool="a100"}': 0,
    COUNTED: 1,
    "gpufleet_cloud_read{}": 1,
    AUDITED: NOW,
    f'gpufleet_card_info{{{CARD},model="A100",serial="1",slot="4",driver="nvidia"}}': 1,
    f"gpufleet_card_up{{{CARD}}}": 1,
    "gpufleet_restore_ok{}": 1,
    "gpufleet_nvidia_smi_ok{}": 1,
    "gpufleet_kernel_log_ok{}": 1,
    WRITTEN: NOW,
    'node_textfile_mtime_seconds{file="/var/lib/prometheus/node-exporter/apt.prom"}': 0,
}


def fault(signal):
    return {f'gpufleet_card_fault{{{CARD},signal="card-{signal}"}}': 1}


def finding(severity, values=1):
    return {f'gpufleet_findings{{id="card-dead",severity="{severity}",host="gpu1"}}': values}


# What differs from HEALTHY, and the alerts that fire after five hours. A series may be absent, or end with "stale".
CASES = [
    ({}, []),
    (finding("error"), ["GpuAuditError"]),
    (finding("warning"), ["GpuAuditWarning"]),
    (finding("warning", "_x240 1x60"), []),
    ({FREE.replace("free", "dead"): 4}, ["GpuPoolHasDeadGpus"]),
    ({FREE.replace("free", "phantom"): 12}, ["GpuPoolHasPhantomGpus"]),
    ({FREE: 0}, ["GpuPoolFull"]),
    ({FREE: 0, FREE.replace("gpu1", "gpu2"): 1}, []),
    ({FREE: 0, COUNTED: 0}, ["GpuHostNotCounted"]),
    ({'gpufleet_project_quota_left_gpus{project="research",pool="a100"}': -1}, ["GpuQuotaExceeded"]),
    ({"gpufleet_cloud_read{}": 0}, ["GpuCloudNotRead"]),
    ({AUDITED: 3600}, ["GpuAuditStale"]),
    ({AUDITED: 3 * 3600}, []),
    ({AUDITED: None}, ["GpuAuditMissing"]),
    ({f"gpufleet_card_up{{{CARD}}}": 0, **fault("dead")}, ["GpuCardDead"]),
    ({f"gpufleet_card_up{{{CARD}}}": 0, **fault("missing")}, ["GpuCardDead"]),
    *((fault(each), ["GpuCardFailing"]) for each in ("remap-failed", "xid", "ecc-errors", "pcie-errors")),
    *((fault(each), ["GpuCardDegraded"]) for each in ("remap-pending", "link-errors", "link-narrow")),
    ({"gpufleet_nvidia_smi_ok{}": 0, **fault("not-answering")}, ["GpuDriverNotAnswering"]),
    ({"gpufleet_restore_ok{}": 0}, ["GpuRestoreFailed"]),
    ({"gpufleet_kernel_log_ok{}": 0}, ["GpuKernelLogUnreadable"]),
    ({WRITTEN: 4 * 3600}, ["GpuHealthStale"]),
    ({"gpufleet_restore_ok{}": "1x240 stale"}, ["GpuHealthMissing"]),
    ({"gpufleet_restore_ok{}": "1x240 stale", "up{}": "1x240 stale"}, []),
]


def as_promtool_test(changes, firing):
    series = [
        {
            "series": name.replace("{", '{job="node",instance="gpu1",'),
            "values": values if isinstance(values, str) else f"{values}+0x300",
        }
        for name, values in (HEALTHY | changes).items()
        if values is not None
    ]
    check = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "5h",
        "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in firing],
    }
    return {"name": str(changes), "interval": "1m", "input_series": series, "promql_expr_test": [check]}


def test_the_rules_are_valid():
    promtool("check", "rules", "--lint=all", "--lint-fatal", ALERTS)


def test_each_fault_fires_its_alert_and_no_other(tmp_path):
    tests = [as_promtool_test(*case) for case in CASES]
    settings = {"rule_files": [str(ALERTS)], "evaluation_interval": "5m", "tests": tests}
    (tmp_path / "cases.yml").write_text(yaml.safe_dump(settings))

    promtool("test", "rules", tmp_path / "cases.yml")

    assert {name for _, firing in CASES for name in firing} == {rule["alert"] for rule in rules()}


@pytest.mark.parametrize("rule", rules(), ids=lambda rule: rule["alert"])
def test_the_manual_lists_the_alert_with_its_severity(rule):
    assert (
        f"| `{rule['alert']}` | {rule['labels']['severity']} |"
        in (ALERTS.parents[1] / "docs/reference/metrics.md").read_text()
    )
