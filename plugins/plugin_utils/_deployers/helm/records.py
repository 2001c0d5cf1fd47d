"""The collection's values file for one chart. Its values follow from the operator's and from the records at its end."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache

from ....module_utils._model.bounds import load_json
from ....module_utils._model.data import from_data, to_data
from ....module_utils._model.errors import GpuError
from ....module_utils._model.nova import NovaChange, Service
from ....module_utils._nova_conf.ini import LARGEST_FILE, MOST_LINES
from ....module_utils._nova_conf.options import NEWEST
from ....module_utils._nova_conf.validation import validated
from ..block import inert_json

# By a control service's name, by "host NAME", or by the name below.
Records = Mapping[str, NovaChange]

# The scheduler's filters before the pools added any. They may be Atmosphere's own, which are in no inventory.
EARLIER_FILTERS = "earlier filters"

_HOST = "host "
_BEGIN, _END = "# BEGIN gpufleet.compute values", "# END gpufleet.compute values"
_NOTICE = "# Each run writes this file anew, so do not edit its values. Keep it, because it holds the records."
_RECORD = re.compile(r"(?m)^# Record of ([\w. -]+): (.*)$")


def record_name(service: Service, host: str) -> str:
    """The control services have the same values wherever their pods run."""
    return _HOST + host if service is Service.COMPUTE else service.value


def hosts_with_records(records: Records) -> list[str]:
    return sorted(name.removeprefix(_HOST) for name in records if name.startswith(_HOST))


def parse_records(path: str, text: str | None) -> dict[str, NovaChange]:
    if text is None:
        return {}
    lines = text.strip().removeprefix("\ufeff").splitlines()
    try:
        records = {name: _parse_record(data) for name, data in _RECORD.findall(text)}
        is_whole = [line for line in lines if line in (_BEGIN, _END)] == [_BEGIN, _END]
        if not is_whole or len(records) != sum(line.startswith("# Record") for line in lines):
            raise GpuError("Its fences or its records are incomplete.")
    except (ValueError, GpuError):
        raise GpuError(f"{path} is cut short or damaged. Restore that file.") from None
    if (lines[0], lines[-1]) != (_BEGIN, _END):
        raise GpuError(f"{path} has lines outside its block, which would be lost. Move them to your own values.")
    return records


def compose(path: str, records: Records, body: str) -> str:
    notes = "".join(
        f"# Record of {name}: {inert_json({key: value for key, value in to_data(record).items() if value})}\n"
        for name, record in sorted(records.items())
    )
    text = f"{_BEGIN}\n{_NOTICE}\n{body}{notes}{_END}\n"
    if len(text) > LARGEST_FILE or text.count("\n") > MOST_LINES:  # no later run could read it
        raise GpuError(
            f"{path} would have more than {LARGEST_FILE >> 20} MiB or {MOST_LINES:,} lines, which is the limit. "
            "Use gpu_nova_deployer: files, and give like hosts their settings by a label."
        )
    return text


@lru_cache(maxsize=4096)  # each host's change reads the records of all
def _parse_record(data: str) -> NovaChange:
    record = from_data(NovaChange, load_json(data))
    validated(record, NEWEST)
    return record
