---
# Every scenario starts its site.yml in the lab, and provisions its pools.yml with the collection's own playbook.
prerun: false
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/.lab/inventory.yml
        - --extra-vars=@${MOLECULE_SCENARIO_DIRECTORY}/pools.yml
  cfg:
    defaults:
      display_skipped_hosts: false
      internal_poll_interval: 0.01
    inventory:
      # Before `create` there is none.
      inventory_unparsed_warning: false
  playbooks:
    create: ../_lab/create.yml
    converge: ../_lab/converge.yml
    destroy: ../_lab/destroy.yml
verifier:
  name: testinfra
  options:
    o: verbosity_assertions=2
scenario:
  test_sequence: [destroy, create, converge, idempotence, verify, destroy]
