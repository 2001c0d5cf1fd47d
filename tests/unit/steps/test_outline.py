"""The playbook takes the stages in the order that the preview and the other unit tests take them."""

from pathlib import Path

import yaml

from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.stages import Stage

ROOT = Path(__file__).parents[3]


def stages_of(tasks):
    for task in tasks:
        if role := task.get("ansible.builtin.import_role"):
            file = ROOT / "roles" / role["name"].rpartition(".")[2] / "tasks" / f"{role.get('tasks_from', 'main')}.yml"
            yield from stages_of(yaml.safe_load(file.read_text()))
        elif step := task.get("gpufleet.compute._apply"):
            yield Stage(step["stage"])


def test_provision_takes_every_stage_of_provisioning_in_order():
    plays = yaml.safe_load((ROOT / "playbooks/provision.yml").read_text())

    taken = [stage for play in plays for stage in stages_of(play["tasks"])]

    only_if_asked = (Stage.DEPLOYER, Stage.CONTROLLER_DEPLOYER)
    assert taken == [stage for stage in Stage if stage not in (Stage.REPAIR, Stage.CLEAN_UP, *only_if_asked)]
