---
# With gpu_nova_deployer_apply. A failure leaves a host pending, and the run fails only after its summary.
- name: Keep new servers off the hosts that need the deployer
  gpufleet.compute._deploy:
    part: begin
    controllers: "{{ __gpu_nova_for_controllers | default(false) }}"

- name: Call the deployer
  gpufleet.compute._deploy:
    part: call
  run_once: true
  any_errors_fatal: true

- name: Wait for Nova, and read the hosts again
  gpufleet.compute._deploy:
    part: end
