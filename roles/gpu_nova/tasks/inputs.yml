---
- name: Write the deployer's inputs
  gpufleet.compute._deployer_inputs:
    order: "{{ gpu_nova_order }}"
  register: gpu_nova_inputs

# A carried line that was refreshed changes the inputs of a host whose pools are all in place.
- name: Say how to apply them
  ansible.builtin.debug:
    msg: "{{ gpu_nova_inputs.instruction }}."
  when: gpu_nova_inputs is changed and gpu_plan_orders.pending is falsy
