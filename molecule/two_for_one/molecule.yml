---
# A one-GPU flavor's domain holds two V100s. Nova 34 no longer does that itself, so the second is injected.
scenario:
  name: two_for_one
  test_sequence: [destroy, create, verify, destroy]
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/.lab/inventory.yml
