"""Planning for a large fleet."""

import statistics
import time

from benchmarks.figures import ratio, timed
from benchmarks.fleet import fleet

from ansible_collections.gpufleet.compute.plugins.module_utils._model.cloud import CloudFacts
from ansible_collections.gpufleet.compute.plugins.module_utils._model.data import from_data
from ansible_collections.gpufleet.compute.plugins.plugin_utils._fleet.survey import Survey
from ansible_collections.gpufleet.compute.plugins.plugin_utils._plan.fleet.plan import Request, plan_fleet
from ansible_collections.gpufleet.compute.plugins.plugin_utils._plan.report import report_files
from ansible_collections.gpufleet.compute.plugins.plugin_utils._plan.sequence import sequence


def measure(_scratch):
    """Planning for 1,000 provisioned hosts"""
    before, many, after = map(_seconds, (100, 1000, 100))
    yield ratio("Time / that of 100 hosts", many, statistics.mean([before, after]), "at most", 12)


def plan(snapshot):
    """As the action `_plan` does. A host's record has the keys of a survey."""
    surveys = [from_data(Survey, host) for host in snapshot["hosts"]]
    *computes, controller = (survey.name for survey in surveys)
    planned = plan_fleet(Request(surveys, computes, [controller], from_data(CloudFacts, snapshot["cloud"])))
    report_files(planned)
    return sequence(planned)


def _seconds(count):
    snapshot = fleet(count)
    seconds, steps = timed(lambda: plan(snapshot), time.process_time)
    assert len(steps.hosts) == count + 1
    return seconds
