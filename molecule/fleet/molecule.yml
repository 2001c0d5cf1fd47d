---
# Several hosts, one of them configured by hand, and one that joins later.
scenario:
  name: fleet
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/.lab/inventory.yml
        - --extra-vars=@${MOLECULE_SCENARIO_DIRECTORY}/pools.yml
        - --limit=localhost,all,!new1
