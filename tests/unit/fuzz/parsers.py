"""Every parser of Nova's settings, deployers' inputs, guests' reports and pools, with sound input to start from."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path

from unit.deployers.charts import WIRING, multistring, nova_values
from unit.deployers.orders import BY_IDS, GPU, NIC, QAT, TITAN, line, running

from ansible_collections.gpufleet.compute.plugins.module_utils._guest.report import read_report
from ansible_collections.gpufleet.compute.plugins.module_utils._model.guest import Access
from ansible_collections.gpufleet.compute.plugins.module_utils._model.hardware import Function
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import MdevSection, NovaChange, Service
from ansible_collections.gpufleet.compute.plugins.module_utils._model.release import NEWEST, parse_release
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf import launch
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.editor import edit
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.ini import Document
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.lines import gpu_lines
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.logs import Log
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.passwords import passwords_in
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.reader import Reader
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.state import LogMark, load_state
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.systemd import show_units
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.validation import validated
from ansible_collections.gpufleet.compute.plugins.module_utils._system import Completed
from ansible_collections.gpufleet.compute.plugins.plugin_utils._adopt.vgpu_definitions import parse_definitions
from ansible_collections.gpufleet.compute.plugins.plugin_utils._config.pools import parse_pools
from ansible_collections.gpufleet.compute.plugins.plugin_utils._deployers.change import DeployerChange, Destination
from ansible_collections.gpufleet.compute.plugins.plugin_utils._deployers.edits import DEPLOYERS, edits_for
from ansible_collections.gpufleet.compute.plugins.plugin_utils._deployers.folder import Folder
from ansible_collections.gpufleet.compute.plugins.plugin_utils._deployers.helm.export import read_deployed_values
from ansible_collections.gpufleet.compute.plugins.plugin_utils._nova import (
    address_space,
    alias_schema,
    aliases,
    device_spec,
    extra_specs,
    fatal,
)
from ansible_collections.gpufleet.compute.plugins.plugin_utils._provision.deployer_errors import (
    errors_by_host,
    general_error,
)

T4 = MdevSection("nvidia-233", ("0000:3b:00.0",), "CUSTOM_T4")
CHANGE = NovaChange((GPU,), (BY_IDS,), (TITAN,), (), (T4,), (), True, True, ("PciPassthroughFilter",), True)
FUNCTION = Function(address="0000:04:00.0", vendor_id="10de", product_id="17c2", pci_class="030000")
INI = (
    f"[DEFAULT]\nhost = gpu1\ntransport_url = rabbit://a:b@mq/\n# note\n[pci]\n{line('device_spec', [BY_IDS, NIC])}"
    f"{line('alias', QAT)}\n[devices]\nenabled_mdev_types = $host,\n  nvidia-233\n[mdev_nvidia-233]\nmax_instances: 2\n"
)
INVENTORY = {
    "_meta": {"hostvars": {"gpu1": {"a": 1}}},
    "nova_all": {"children": ["nova_compute"], "hosts": []},
    "nova_compute": {"hosts": ["gpu1"]},
}
VARIABLES = {
    "nova_device_spec": [json.dumps(BY_IDS), NIC],
    "nova_enabled_mdev_types": [{"type": "nvidia-1", "address": ["0000:01:00.0"]}],
    "nova_scheduler_default_filters": ["ComputeFilter"],
    "nova_nova_conf_overrides": {"pci": {"alias": json.dumps(QAT)}, "devices": {"enabled_mdev_types": ["nvidia-1"]}},
}
CELLS = {"cellTemplates": {"cell1": {}}, "apiServiceTemplate": {"customServiceConfig": INI}}
HELM_VALUES = nova_values(
    {"pci": {"passthrough_whitelist": json.dumps(BY_IDS)}, "filter_scheduler": {"enabled_filters": ["ComputeFilter"]}},
    {"gpu1": {"pci": {"alias": multistring(QAT)}, "devices": {"enabled_mdev_types": "nvidia-1"}}},
)


@dataclass(frozen=True)
class Parser:
    """`parse` takes a value and a scratch folder. With `as_json`, that value is the sample's JSON."""

    parse: object
    sample: object
    as_json: bool = False


def nova_conf(text, _):
    document = Document("nova.conf", text)
    reader = Reader(Service.COMPUTE, [document], 34)
    passwords_in([document])
    gpu_lines([document])
    edit([reader], [], validated(CHANGE, 34))


def spec_line(text, _):
    settings = running({}).settings
    fatal.spec_line_fault(text, settings, NEWEST)
    return [(spec.matches(FUNCTION), spec.address) for spec in device_spec.parse_line(text)]


def alias_line(text, _):
    list(alias_schema.alias_faults([text, text], NEWEST, pci_in_placement=False))
    return [(aliases.alias_class(each), aliases.alias_pci_id(each)) for each in aliases.named_aliases([text])]


def flavor_specs(text, _):
    """Nova keeps keys and values to 255 characters."""
    specs = {key[:255]: value[:255] for key, _, value in (row.partition("=") for row in text.split("\n"))}
    return extra_specs.request_groups(specs), extra_specs.alias_counts(specs), address_space.guest_bits(specs)


def unit(text, _):
    shown = show_units(lambda argv: Completed(0, text, ""), ["nova-api"])
    return [launch.launch_of(Service.API, each).program for each in shown.values() if not each.pid]


def written(folder, name, text):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(text.encode(errors="surrogateescape"))
    return str(folder / name)


def init_script(text, folder):
    return launch._init_script_command(written(folder, "nova-api", text))


def log(text, folder):
    return Log(lambda argv: Completed(0, "", ""), "unit", (written(folder, "log", text),)).last_error(LogMark(0))


def deployer(name, file, service, text, folder):
    written(folder, "openstack_inventory.json", json.dumps(INVENTORY))
    written(folder, file, text)
    order = DeployerChange(Destination(name, str(folder), "gpu1"), 34, CHANGE, (running({}, service),))
    edits = edits_for(order, Folder(str(folder)))
    return [DEPLOYERS[name].gpu_options(each.path, text) for each in edits for text in (each.before, each.after)]


def inputs(name, file, service=Service.COMPUTE):
    return functools.partial(deployer, name, file, service)


def helm_records(text, folder):
    written(folder, "nova.yaml", json.dumps(HELM_VALUES))
    return deployer("openstack_helm", "gpufleet-nova.yaml", Service.COMPUTE, text, folder)


def deployed_values(text, folder):
    written(folder, "deployed-nova.yaml", text)
    return read_deployed_values(Folder(str(folder)), 34)


PARSERS = {
    "nova.conf": Parser(nova_conf, INI),
    "device_spec": Parser(spec_line, [{**GPU, "traits": "a"}, {"address": {"bus": "0[4-9]"}}, NIC], as_json=True),
    "device_spec as text": Parser(spec_line, '{"address": {"bus": "(0[4-9]|1.)", "slot": "0{1,2}"}, "managed": "no"}'),
    "alias": Parser(alias_line, {**TITAN, "live_migratable": "no"}, as_json=True),
    "alias as text": Parser(alias_line, json.dumps(TITAN)),
    "extra specs": Parser(
        flavor_specs, "resources1:VGPU=1\ntrait1:A=required\npci_passthrough:alias=a:1,b:2\nhw:maxphysaddr_bits=42"
    ),
    "version": Parser(lambda text, _: parse_release(text), "3:31.1.0-0ubuntu1"),
    "unit": Parser(
        unit,
        'Id=uwsgi.service\nLoadState=loaded\nMainPID=0\nEnvironment=HOME=/a "B=c d"\n'
        "ExecStart={ path=/bin/uwsgi ; argv[]=/bin/uwsgi --pyargv=--config-file=x ; ignore_errors=no }\n",
    ),
    "process title": Parser(lambda text, _: launch._PROCESS_TITLE.fullmatch(text), "nova-api: master process [a b]"),
    "init script": Parser(init_script, '# a\nCONFIG_FILE="/etc/a.conf"\nARGS=" --config-dir=/b"\n'),
    "log": Parser(log, "INFO a\nERROR nova.a [req -] nova.exception.Bad: password='a' at amqp://a:b@c/\n"),
    "a deployer's output": Parser(
        lambda text, _: (errors_by_host(text, ["secret"]), general_error(text, ["secret"])),
        'ERROR! a\nTASK [b : c] ***\nfatal: [gpu1]: FAILED! => {"msg": "--password secret", "stderr": "d"}\n',
    ),
    "state file": Parser(
        lambda text, folder: load_state(Path(written(folder, "state", text))),
        {
            "format": 1,
            "loaded": {"api": {"process": "1", "fingerprint": "a"}},
            "last_change": {"files": [], "affected": [{"service": "api", "was_running": True, "mark": {"time": 1}}]},
        },
        as_json=True,
    ),
    "guest": Parser(
        lambda text, _: read_report(text, Access.CONSOLE),
        "gpufleet[begin]\ngpufleet[pci 0000:05:00.0 0x10de 0x1eb8 0x030200 nvidia]\n"
        "gpufleet[smi GPU 00000000:05:00.0]\ngpufleet[smi FB Memory Usage]\n"
        "gpufleet[smi Total : 4096 MiB]\ngpufleet[end 4]\n",
    ),
    "kolla": Parser(
        inputs("kayobe", "nova.conf"),
        f"{{% set a = 1 %}}{{# b #}}\n{{% if a %}}\n{INI}{{% endif %}}\n"
        "[pci]\n{% raw %}alias = {{ a }}{% endraw %}\n",
    ),
    "kolla's block": Parser(
        inputs("kolla", "nova/gpu1/nova-compute.conf"),
        '[a]\n# BEGIN gpufleet.compute nova-compute\n# Record of compute: {"aliases": [{"name": "a"}]}\n'
        "# END gpufleet.compute nova-compute\n",
    ),
    "inherited variables": Parser(inputs("openstack_ansible", "group_vars/all.yml"), VARIABLES, as_json=True),
    "variables as text": Parser(
        inputs("openstack_ansible", "host_vars/gpu1.yml"),
        "a: &a {b: 2020-01-01}\r\n# c\r\nd: !unsafe [{<<: *a}]\nnova_pci_alias:\n  - !vault |\n    31\n",
    ),
    "inventory": Parser(inputs("openstack_ansible", "openstack_inventory.json"), INVENTORY, as_json=True),
    "control plane": Parser(
        inputs("edpm", "controlplane.yaml", Service.API),
        {"kind": "OpenStackControlPlane", "metadata": {"resourceVersion": "7"}, "spec": {"nova": {"template": CELLS}}},
        as_json=True,
    ),
    "config map": Parser(inputs("edpm", "gpufleet-gpu1-configmap.yaml"), {"data": {"a": "b"}}, as_json=True),
    "helm values": Parser(inputs("openstack_helm", "nova.yaml"), HELM_VALUES, as_json=True),
    "helm's records": Parser(
        helm_records,
        '# BEGIN gpufleet.compute values\n# Record of host gpu2: {"aliases": [{"name": "a"}]}\n'
        '# Record of scheduler: {"filters": ["A"]}\n# END gpufleet.compute values\n',
    ),
    "deployed values": Parser(deployed_values, HELM_VALUES, as_json=True),
    "atmosphere's variables": Parser(
        inputs("atmosphere", "group_vars/all/nova.yml"),
        f"site_nova_helm_values: {json.dumps(HELM_VALUES)}\n{WIRING.format(chart='nova')}",
    ),
    "gpu_pools": Parser(
        lambda value, _: parse_pools(value),
        [
            {"name": "a", "profile": "passthrough", "cards": ["41:00.0", "10de:20f1"], "where": "numa_node == `0`"},
            {"name": "b", "profile": "T4-4Q", "per_card": 2, "traits": "CUSTOM_A", "one_time_use": "no"}
            | {"flavors": [{"name": "f", "gpus": 1, "vcpus": 1, "ram": 1, "disk": 0, "extra_specs": {"a": 1}}]},
        ],
    ),
    "vgpu_definitions": Parser(
        lambda value, _: parse_definitions(value),
        [{"pci_address": "0000:41:00.0", "virtual_functions": [{"mdev_type": "nvidia-1", "index": 0}]}],
    ),
}
