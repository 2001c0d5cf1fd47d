---
# One of eight cards falls off the bus, and Nova keeps choosing it. Nova 34 still does.
scenario:
  name: dead_card
  test_sequence: [destroy, create, verify, destroy]
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/.lab/inventory.yml
