---
# A site that was set up by hand. Its tests adopt and provision it, and then break it and make a replica of it.
scenario:
  name: adopt
  test_sequence: [destroy, create, verify, destroy]
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/.lab/inventory.yml
