"""Where Ansible finds no hosts, it skips the plays and succeeds."""

from gpulab import playbook


def test_provision_refuses_an_inventory_whose_group_is_misspelt(tmp_path):
    inventory = tmp_path / "inventory.yml"
    inventory.write_text("gpu_computes: {hosts: {gpu1: }}\n")

    run = playbook.run(["gpufleet.compute.provision", "-i", str(inventory)], {}, echo=False)

    assert run.rc != 0
    assert "There is nothing to provision" in run.output
