import importlib

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from oslo_config import cfg
from unit.nova_conf.oslo import files, read_with_oslo

from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import MdevSection, Service, Settings
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf import options
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.ini import Document
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.lines import gpu_lines, is_gpu_option
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.reader import Reader
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.values import to_text


def reader(*texts, major=34, service=Service.COMPUTE):
    return Reader(service, [Document(f"{n}.conf", text) for n, text in enumerate(texts)], major)


@settings(max_examples=300, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.lists(files(), min_size=1, max_size=3))
def test_reads_what_oslo_config_reads(tmp_path, texts):
    texts = ["[DEFAULT]\nhost = gpu1\n[devices]\nenabled_mdev_types = a,B\n", *texts]
    paths = [tmp_path / f"{n}.conf" for n in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_bytes(text.encode())
    try:
        expected = read_with_oslo(paths)
    except cfg.ConfigFileParseError:
        with pytest.raises(GpuError, match=r"Line \d+ of"):
            reader(*texts)
    except cfg.ConfigFileValueError:
        assert reader(*texts).rejected()
    else:
        ours = reader(*texts).settings()
        assert not reader(*texts).rejected()
        assert expected == (
            list(ours.device_specs),
            list(ours.aliases),
            [(s.type, list(s.device_addresses), s.mdev_class or "VGPU", s.max_instances) for s in ours.mdev_types],
            ours.report_in_placement,
            ours.pci_in_placement,
            list(options.default_filters(34) if ours.enabled_filters is None else ours.enabled_filters),
        )


@pytest.mark.parametrize("value", ["$host", "a$$b", r"a\$b", "${host}", "end$"])
def test_oslo_config_reads_an_escaped_value_back(tmp_path, value):
    (tmp_path / "nova.conf").write_text(f"[pci]\nalias = {to_text(value)}\n")
    assert read_with_oslo([tmp_path / "nova.conf"])[1] == [value]


ALL_SPELLINGS = """
[DEFAULT]
pci_passthrough_whitelist = 13
scheduler_default_filters = Old
[pci]
device_spec = 26
passthrough_whitelist = 15
report_in_placement = true
[devices]
enabled_vgpu_types = a
[vgpu_a]
device_addresses = x
[mdev_a]
mdev_class = CUSTOM_A
max_instances = 2
"""


@pytest.mark.parametrize(
    ("major", "expected"),
    [
        (13, Settings(("13",), enabled_filters=("Old",))),
        (20, Settings(("13", "15"), (), (MdevSection("a"),), enabled_filters=("Old",))),
        (23, Settings(("13", "15"), (), (MdevSection("a", ("x",)),), enabled_filters=("Old",))),
        (24, Settings(("13", "15"), (), (MdevSection("a", ("x",), "CUSTOM_A"),))),
        (29, Settings(("13", "15", "26"), (), (MdevSection("a", ("x",), "CUSTOM_A", 2),), True)),
    ],
)
def test_a_release_reads_only_the_names_that_it_knows(major, expected):
    found = reader(ALL_SPELLINGS, major=major)
    assert found.settings() == expected
    assert len([line for line in gpu_lines(found.documents) if line.value]) == 9


@pytest.mark.parametrize(
    ("section", "name"),
    [
        ("DEFAULT", "Pic_passthrough_whitelist"),
        ("DEFAULT", "alias"),
        ("default", "pci_alias"),
        ("pci", "Alias"),
        ("pci", "alais"),
        ("pci", "device-specs"),
        ("pci", "pci_in_placement"),
        ("device", "enabled_mdev_types"),
        ("mdev-nvidia-1", "device_addresses"),
        ("mdev_nvidia-1", "device_address"),
        ("vgpu_nvidia-1", "mdev_class"),
    ],
)
def test_a_near_miss_is_listed_without_its_value(section, name):
    [line] = gpu_lines([Document("f", f"[{section}]\n{name} = secret\n")])
    assert (line.line, line.section, line.name, line.value) == (2, section, name, None)


@pytest.mark.parametrize("project", ["nova", "placement"])
def test_no_real_option_is_a_near_miss(project):
    groups = importlib.import_module(f"{project}.conf.opts").list_opts()
    text = "".join(f"[{getattr(g, 'name', g)}]\n" + "".join(f"{o.dest} = 1\n" for o in opts) for g, opts in groups)
    document = Document("f", text)
    assert [line.name for line in gpu_lines([document])] == [e.name for e in document.entries if is_gpu_option(e)]


@pytest.mark.parametrize(
    "text",
    [
        "[pci]\nalias = {}\n  password = hunter2\n",
        "[pci]\nalias = {}\n  # was hunter2\n",
        "[pci]\nalias = {}\n  password =\n  hunter2\n",
        "[pci]\nalias = {}\n  mysql+pymysql://nova:hunter2@db/\n",
        "[pci]\nalias = {}\n  key: hunter2\n",
        "[DEFAULT]\ntransport_url = hunter2\n[pci]\nalias = $transport_url\n",
        "[pci]\nalias = ${database.connection}\n[database]\nconnection = hunter2\n",
    ],
)
def test_other_options_do_not_ride_out_on_a_gpu_option(text):
    found = reader(text)
    assert "hunter2" not in repr((found.settings(), found.rejected(), gpu_lines(found.documents)))


def test_a_parse_error_names_the_line_but_not_its_text():
    with pytest.raises(GpuError, match=r"^Line 2 of 0\.conf is not of the form") as error:
        reader("[DEFAULT]\nhunter2\n")
    assert "hunter2" not in str(error.value)


def test_a_rejected_value_concerns_only_the_services_that_use_it():
    text = "[pci]\nreport_in_placement = true # yes\nalias = $alias\n"
    assert [(found.line.line, found.reason) for found in reader(text).rejected()] == [
        (3, "The value refers to itself."),
        (2, "The value is neither true nor false."),
    ]
    assert not reader(text, service=Service.SCHEDULER).rejected()
