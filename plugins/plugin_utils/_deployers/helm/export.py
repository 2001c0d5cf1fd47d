"""A control plane that has no host to survey. The values that Helm has deployed stand in for its pods' files."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils._model.errors import GpuError
from ....module_utils._model.nova import Service, ServiceConfig
from ....module_utils._nova_conf.reader import Reader
from ..change import Inputs
from .sections import Sections
from .values import NOVA, PLACEMENT, Values, load

_SERVICES = {NOVA: (Service.API, Service.SCHEDULER, Service.CONDUCTOR), PLACEMENT: (Service.PLACEMENT,)}


def export_of(chart: str) -> str:
    return f"deployed-{chart}.yaml"


def read_deployed_values(inputs: Inputs, major: int) -> tuple[ServiceConfig, ...]:
    """Nothing without an export, since a controller may simply have no pod of Nova's at present."""
    configs = []
    for chart, services in _SERVICES.items():
        path = export_of(chart)
        if (text := inputs.read(path)) is None:
            continue
        if not text.strip():  # as a failed command leaves it
            raise GpuError(f"{path} is empty. Export it: helm get values {chart} --output yaml > {path}")
        sections = Sections.of_chart(chart, Values(load(path, text), path))
        configs += [_described(replace(sections.reader(service), major=major), path) for service in services]
    return tuple(configs)


def _described(reader: Reader, path: str) -> ServiceConfig:
    return ServiceConfig(
        service=reader.service,
        files=(path,),
        settings=reader.settings(),
        rejected=reader.rejected(),
        scheduling=reader.scheduling(),
    )
