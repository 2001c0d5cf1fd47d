"""Generated configuration files, and what real oslo.config makes of them with Nova's options."""

from hypothesis import strategies as st
from nova.conf import devices, pci, scheduler
from oslo_config import cfg

JSON = [
    '{"a": "1"}',
    "'{\"b\": 2}'",
    '{"c":\n   "d"}',
    '{"e": "4$"} # x',
    '"$$x"',
    r"\$y",
    "$host",
    "${host}z",
    '"',
    "",
]
FLAGS = ["true", "False", "1", "off", '"yes"', "NO", "true", "maybe"]
LISTS = ["a", "a,B", " B , a,", "a,\n\tB", '"a,,B"', "", "$host,a"]
SECTIONS = {
    ("pci", "PCI"): {"device_spec": JSON, "passthrough_whitelist": JSON, "alias": JSON, "report_in_placement": FLAGS},
    ("DEFAULT", "default"): {"pci_alias": JSON, "pci_passthrough_whitelist": JSON, "scheduler_default_filters": LISTS},
    ("devices", "Devices"): {"enabled_mdev_types": LISTS, "enabled_vgpu_types": LISTS, "Alias": JSON},
    ("filter_scheduler", " filter_scheduler"): {"enabled_filters": LISTS, "pci_in_placement": FLAGS},
    ("mdev_a", "MDEV_A", "mdev_b", "vgpu_a", "vgpu_B"): {
        "device_addresses": LISTS,
        "mdev_class": ["VGPU", "CUSTOM_A", "CUSTOM_B", "custom_a"],
        "max_instances": ["1", "2", "", "0", "1_0", "x"],
    },
}
NOISE = [""] * 40 + ["\n", "# a = b\n", "; c\n", " \t\n"] * 10 + ["word\n", "\n x\n", "[open\n", "= 1\n"]


@st.composite
def files(draw):
    def pick(choices):
        return draw(st.sampled_from(list(choices)))

    text = ""
    for names in draw(st.lists(st.sampled_from(list(SECTIONS)), min_size=2, max_size=6)):
        text += f"[{pick(names)}]\n"
        for name in draw(st.lists(st.sampled_from(list(SECTIONS[names])), min_size=1, max_size=3)):
            text += f"{name}{pick([' = ', '=', ': '])}{pick(SECTIONS[names][name])}\n{pick(NOISE)}"
    return text.replace("\n", pick(["\n", "\r\n", "\r"]))


def read_with_oslo(paths):
    conf = cfg.ConfigOpts()
    conf.register_opt(cfg.StrOpt("host"))
    for module in (pci, devices, scheduler):
        module.register_opts(conf)
    conf([f"--config-file={path}" for path in paths], default_config_dirs=[], use_env=False)
    devices.register_dynamic_opts(conf)
    groups = [(name, conf[f"mdev_{name}"]) for name in conf.devices.enabled_mdev_types]
    return (
        conf.pci.device_spec,
        conf.pci.alias,
        [(name, group.device_addresses, group.mdev_class, group.max_instances) for name, group in groups],
        conf.pci.report_in_placement,
        conf.filter_scheduler.pci_in_placement,
        conf.filter_scheduler.enabled_filters,
    )
