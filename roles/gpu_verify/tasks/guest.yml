---
# A guest that gives no answer is judged with the others, in the report.
- name: List the GPUs in the guest
  gpufleet.compute.guest_gpu_info:
    timeout: "{{ gpu_verify_guest_timeout | default(30, true) }}"
  # The guest could ignore the module's own limit.
  timeout: "{{ gpu_verify_guest_timeout | default(30, true) | int + 30 }}"
  ignore_errors: true
  ignore_unreachable: true
  register: gpu_verify_inside

- name: Keep the answer
  ansible.builtin.set_fact:
    gpu_verify_answer:
      server: "{{ gpu_verify_server }}"
      guest: "{{ gpu_verify_inside.guest | default(none) }}"
      error: "{{ gpu_verify_inside.msg | default('') }}"
