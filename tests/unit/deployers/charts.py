"""A folder of Helm values, and what each pod would read from it. tests/deployers has the real charts' answer."""

import json

import yaml
from ansible.parsing.dataloader import DataLoader
from ansible.plugins.filter.core import combine

from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import Service

from .orders import Inputs, running

WIRING = (
    '{chart}_helm_values: "{{{{ site_{chart}_helm_values | combine(gpufleet_{chart}_helm_values | default({{}}), '
    'recursive=true) }}}}"\n'
)


def multistring(*items):
    return {"type": "multistring", "values": [json.dumps(item) for item in items]}


def nova_values(shared=None, hosts=None, **computes):
    entries = [{"name": name, "conf": {"nova": sections}} for name, sections in (hosts or {}).items()]
    return {"conf": {"nova": shared or {}, "overrides": {"nova_compute": {"hosts": entries, **computes}}}}


class Charts(Inputs):
    def __init__(self, path, deployer):
        super().__init__(path, deployer)
        self.is_atmosphere = deployer == "atmosphere"
        for chart in ("nova", "placement"):
            self.give({}, chart)

    def own_file(self, chart="nova"):
        return f"group_vars/all/gpufleet-{chart}.yml" if self.is_atmosphere else f"gpufleet-{chart}.yaml"

    def their_file(self, chart="nova"):
        return f"group_vars/all/{chart}.yml" if self.is_atmosphere else f"{chart}.yaml"

    def give(self, values, chart="nova"):
        """The operator's values, as a mapping or as one line of YAML."""
        text = values if isinstance(values, str) else json.dumps(values)
        if self.is_atmosphere:
            text = f"site_{chart}_helm_values: {text}\n{WIRING.format(chart=chart)}"
        self[self.their_file(chart)] = text

    def ours(self, chart="nova"):
        path = self.path / self.own_file(chart)
        content = (yaml.safe_load(path.read_text()) if path.exists() else None) or {}
        return content.get(f"gpufleet_{chart}_helm_values", {}) if self.is_atmosphere else content

    def merged(self, chart="nova"):
        theirs = DataLoader().load(self[self.their_file(chart)])
        theirs = theirs[f"site_{chart}_helm_values"] if self.is_atmosphere else theirs
        return combine(theirs, self.ours(chart), recursive=True)

    def entries(self):
        overrides = self.merged().get("conf", {}).get("overrides", {})
        return {entry["name"]: entry for entry in overrides.get("nova_compute", {}).get("hosts", [])}

    def pod(self, service=Service.COMPUTE, host="gpu1", defaults=None):
        chart = "placement" if service is Service.PLACEMENT else "nova"
        entry = self.entries().get(host, {}) if service is Service.COMPUTE else {}
        layers = (each.get("conf", {}).get(chart, {}) for each in (self.merged(chart), entry))
        lines = []
        for section, options in combine(defaults or {}, *layers, recursive=True).items():
            for name, value in options.items():
                texts = value["values"] if isinstance(value, dict) else [value]
                lines += [f"[{section}]\n{name} = {','.join(x) if isinstance(x, list) else x}\n" for x in texts]
        return running({f"/proc/7/root/etc/{chart}/{chart}.conf": "".join(lines)}, service)
