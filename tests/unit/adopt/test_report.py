import pytest
from ansible.parsing.dataloader import DataLoader
from ansible.template import Templar
from unit.adopt.sites import TITAN_ALIAS, A, Cloud, titans
from unit.plan.cards import Gpu
from unit.plan.world import Host

from ansible_collections.gpufleet.compute.plugins.plugin_utils._adopt import report


def as_ansible_reads(text, folder):
    (folder / "pools.yml").write_text(text)
    loader = DataLoader()
    return Templar(loader).template(loader.load_from_file(str(folder / "pools.yml"), trusted_as_template=True))


@pytest.mark.parametrize(
    "name", ["{{ 6 * 7 }}", "{% if x %}", "a {# b", "no", "1.10", "12:30", "a: b # c", "größe", "~"]
)
def test_names_from_the_cloud_stay_text(name, tmp_path):
    cloud = titans()
    cloud.add_flavor(name, {"pci_passthrough:alias": "gpu:1", "note": name})
    adoption = cloud.adopt()
    variables = as_ansible_reads(report.files(adoption)["pools/gpu1.yml"], tmp_path)
    assert variables == {"gpu_nova_pci_in_placement": False, "gpu_pools": adoption.pools["gpu1"]}
    (flavor,) = variables["gpu_pools"][0]["flavors"]
    assert (flavor["name"], flavor["extra_specs"]) == (name, {"note": name})


@pytest.mark.parametrize("line_break", ["\n", "\r", "\x85", "\u2028", "\x1b"])
def test_a_guests_name_cannot_leave_its_comment(line_break, tmp_path):
    cloud = titans(placed=True)
    cloud.gpu1.boot(f"x{line_break}evil: 1", "6f1c0000-0000-4000-8000-000000000001")
    adoption = cloud.adopt()
    adoption.host_notes["gpu1"].append(f"x{line_break}evil: 1")
    assert list(as_ansible_reads(report.files(adoption)["pools/gpu1.yml"], tmp_path)) == ["gpu_pools"]
    assert line_break not in "".join(report.lines(adoption))


def test_the_file_reads_as_a_person_would_write_it():
    cloud = titans(aliases=[TITAN_ALIAS], placed=True, gpus=[Gpu("titan", A, "vfio-pci")])
    cloud.follow(cloud.adopt())
    assert report.files(cloud.adopt()) == {
        "pools/gpu1.yml": """\
---
# The GPU pools of gpu1, from gpufleet.compute.adopt.

gpu_pools:
  - name: gpu
    profile: passthrough
    cards: ["0000:41:00.0"]
    resource_class: CUSTOM_PCI_10DE_17C2
"""
    }


def test_a_host_with_no_pool_has_no_file():
    assert report.files(Cloud(gpu1=Host([Gpu("titan", A)])).adopt()) == {"pools/gpu1.yml": None}
