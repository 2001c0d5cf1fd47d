import pytest
from ansible.inventory.manager import InventoryManager
from ansible.parsing.dataloader import DataLoader
from ansible.template import Templar
from ansible.vars.manager import VariableManager
from unit.adopt.sites import TITAN_ALIAS, A, Cloud, titans
from unit.plan.cards import Gpu
from unit.plan.world import Host

from ansible_collections.gpufleet.compute.plugins.plugin_utils._adopt import report
from ansible_collections.gpufleet.compute.plugins.plugin_utils._adopt.adoption import Adoption
from ansible_collections.gpufleet.compute.plugins.plugin_utils._report_dir import write_report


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
    assert report.files(cloud.adopt())["pools/gpu1.yml"] == (
        """\
---
# The GPU pools of gpu1, from gpufleet.compute.adopt.

gpu_pools:
  - name: gpu
    profile: passthrough
    cards: ["0000:41:00.0"]
    resource_class: CUSTOM_PCI_10DE_17C2
"""
    )


def test_a_host_with_no_pool_has_no_file():
    files = report.files(Cloud(gpu1=Host([Gpu("titan", A)])).adopt())

    assert "pools/gpu1.yml" in files
    assert set(files.values()) == {None}


def test_equal_hosts_share_their_pools_in_a_second_inventory(tmp_path):
    def pools(profile):
        return [{"name": "p", "profile": profile, "cards": [A], "flavors": [{"name": "{{ 6 * 7 }}"}]}]

    profiles = {"a1": "T4-4Q", "b.1": "T4-8Q", "a2": "T4-4Q", "b-1": "T4-2Q", "b2": "T4-8Q", "a3": "T4-4Q"}
    adoption = Adoption(pools={host: pools(each) for host, each in profiles.items()})
    adoption.host_notes = {host: [] for host in profiles}
    tree = write_report(str(tmp_path), report.files(adoption)) / report.TREE
    (tmp_path / "own.ini").write_text("\n".join(["[gpu_compute]", *profiles]))
    loader = DataLoader()
    inventory = InventoryManager(loader, [str(tmp_path / "own.ini"), str(tree)])

    for host in inventory.get_hosts():
        variables = VariableManager(loader, inventory).get_vars(host=host)
        assert Templar(loader, variables).template(variables["gpu_pools"]) == adoption.pools[host.name]
    assert "".join(path.read_text() for path in tree.rglob("*.yml")).count("profile:") == 3
    assert "a1, a2 and a3: pool p: T4-4Q on 0000:41:00.0" in report.lines(adoption)
