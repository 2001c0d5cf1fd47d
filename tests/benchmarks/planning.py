"""Planning for a large fleet."""

import statistics
import time
from dataclasses import replace

from benchmarks.figures import ratio, timed
from benchmarks.fleet import fleet

from ansible_collections.gpufleet.compute.plugins.module_utils._model.cloud import CloudFacts
from ansible_collections.gpufleet.compute.plugins.module_utils._model.data import from_data
from ansible_collections.gpufleet.compute.plugins.plugin_utils._fleet.survey import Survey
from ansible_collections.gpufleet.compute.plugins.plugin_utils._plan.fleet.plan import Request, plan_fleet
from ansible_collections.gpufleet.compute.plugins.plugin_utils._plan.report import report_files
from ansible_collections.gpufleet.compute.plugins.plugin_utils._plan.sequence import sequence
from ansible_collections.gpufleet.compute.plugins.plugin_utils._provision.forecast import forecast


def measure(_scratch):
    """Planning for 1,000 provisioned hosts"""
    for what, under_rhoso in (("Time / that of 100 hosts", False), ("The same in one node set of RHOSO", True)):
        before, many, after = (_seconds(count, under_rhoso) for count in (100, 1000, 100))
        yield ratio(what, many, statistics.mean([before, after]), "at most", 12)


def plan(snapshot, under_rhoso=False):
    """As the action `_plan` does, up to the audit of the forecast. A host's record has the keys of a survey."""
    surveys = [from_data(Survey, host) for host in snapshot["hosts"]]
    *computes, controller = (survey.name for survey in surveys)
    if under_rhoso:
        node_set = {"deployer": "edpm", "deployer_dir": "/inputs", "node_set": "gpu", "node_set_hosts": tuple(computes)}
        surveys = [replace(survey, **node_set) if survey.facts else survey for survey in surveys]
    request = Request(surveys, computes, [controller], from_data(CloudFacts, snapshot["cloud"]))
    planned = plan_fleet(request)
    report_files(planned)
    steps = sequence(planned)
    forecast(request, planned, steps, "")
    return steps


def _seconds(count, under_rhoso):
    snapshot = fleet(count)
    seconds, steps = timed(lambda: plan(snapshot, under_rhoso), time.process_time)
    assert len(steps.hosts) == count + 1
    return seconds
