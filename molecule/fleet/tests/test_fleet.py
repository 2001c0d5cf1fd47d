"""Molecule has provisioned all hosts but new1."""

import re


def diffs(run):
    """Of each task that changed something, all but the lines in which a real run announces its steps."""
    tasks = re.split(r"^(?:TASK|PLAY) ", run.output, flags=re.MULTILINE)
    changed = (task for task in tasks if re.search(r"^changed: ", task, re.MULTILINE))
    return [re.sub(r"(?m) \*+$|^(new1|the cloud): .*\n", "", task).strip() for task in changed]


def listed_steps(run):
    return re.findall(r"(?m)^  \d+\. (.*)", run.output)


def test_lines_written_by_hand_are_taken_over_and_neutrons_stay(site):
    titan1 = site.host("titan1").testinfra.file("/etc/nova/nova.conf").content_string
    assert "passthrough_whitelist" not in titan1
    assert 'device_spec = {"address": "0000:5e:00.0", "physical_network": "physnet1"}' in titan1
    assert "enabled_vgpu_types" not in site.host("ampere1").testinfra.file("/etc/nova/nova.conf").content_string


def test_stale_providers_are_retired_and_the_existing_mdev_is_adopted(site, offered):
    vfs = ("00_4", "00_5", "00_6", "01_5")
    assert offered() == {f"ampere1.lab.test_pci_0000_41_{vf}": {"CUSTOM_GPU_A100_10C": 1} for vf in vfs}
    assert [write for write in site.host("ampere1").writes() if write.path.endswith("/remove")] == []


def test_pci_in_placement_waits_for_the_whole_inventory(site):
    assert not site.host("ctl1").testinfra.file("/etc/nova/nova.conf").contains("pci_in_placement")
    assert [gpu.address for gpu in site.gpus(site.boot("titanx.1"))] == ["0004:04:00.0"]


def test_a_private_flavor_boots_for_its_project(site):
    assert not site.cloud.compute.find_flavor("a100.1").is_public
    assert [gpu.type for gpu in site.gpus(site.boot("a100.1", cloud="lab-research"))] == ["nvidia-471"]


def test_a_controller_outside_the_limit_is_never_written(provision, footprint):
    before = footprint()
    needs_alias = [{"name": "t4", "profile": "passthrough", "cards": "T4"}]

    assert "--limit new1,ctl1" in provision("--limit=new1", pools=needs_alias, fails=True).output
    assert footprint() == before


def test_a_check_run_predicts_the_run_that_adds_one_host(site, provision, footprint, offered):
    hosts, providers, _ = before = footprint()

    check = provision("--limit=new1", "--check", "--diff")
    assert footprint() == before
    assert re.search(r"0000:3b:00.0 +Tesla T4 +t4-4q +T4-4Q +PF +4", check.output)
    real = provision("--limit=new1", "--diff")

    assert listed_steps(check) == listed_steps(real) == re.findall(r"(?m)^(?:new1|the cloud): (.*)", real.output)
    predicted, made = diffs(check), diffs(real)
    assert len(made) == 4, made  # the cards with the boot unit, nova-compute, traits, flavor
    # The check run cannot show the rest of a provider that Nova has yet to report.
    for traits in (predicted.pop(2), made.pop(2)):
        assert re.search(r'^\+ +"CUSTOM_DESKTOP"', traits, re.MULTILINE), traits
    assert predicted == made
    after, _, _ = footprint()
    assert {name for name in hosts if hosts[name] != after[name]} == {"new1"}
    assert offered() == providers | {"new1.lab.test_pci_0000_3b_00_0": {"CUSTOM_GPU_T4_4Q": 4}}
    assert [site.boot(flavor, host="new1").status for flavor in ("titanx.1", "t4.1")] == ["ACTIVE"] * 2


def test_a_whole_run_turns_pci_in_placement_on_under_a_guest(site, provision, offered):
    guest = site.boot("titanx.1", host="titan1")

    provision()

    assert offered()["titan1.lab.test_0004:04:00.0"] == {"CUSTOM_GPU_TITANX": 1}
    assert [site.boot("titanx.1").status for _ in range(2)] == ["ACTIVE", "ERROR"]
    assert [gpu.address for gpu in site.gpus(guest)] == ["0004:04:00.0"]


def test_the_audit_of_that_run_is_clean(findings):
    assert findings("error", "warning") == {}
