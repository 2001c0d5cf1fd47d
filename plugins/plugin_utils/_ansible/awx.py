"""What AWX does to a job without telling it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils._model.errors import GpuError


def refuse_slice(variables: Mapping[str, Any]) -> None:
    """AWX tells a job nothing of its slice, but gives the workflow of the slices the template's name."""
    workflow = variables.get("awx_workflow_job_name")
    if workflow is not None and workflow == variables.get("awx_job_template_name"):
        raise GpuError(
            "This job is a slice, and would take its hosts for the whole cloud. Set the template's job slicing to 1, "
            "and use a limit or gpu_serial. If it is no slice, give the workflow another name than the template."
        )
