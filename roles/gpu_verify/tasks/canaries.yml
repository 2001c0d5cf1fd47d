---
- name: Try one batch
  any_errors_fatal: true
  block:
    - name: Boot the canaries and read their consoles
      gpufleet.compute.gpu_canary:
        cloud: "{{ lookup('gpufleet.compute._setting', 'gpu_cloud') }}"
        image: "{{ __gpu_plan_run.gpu_verify_canary_image }}"
        canaries: "{{ gpu_verify_batch.canaries }}"
        timeout: "{{ __gpu_plan_run.gpu_verify_canary_timeout }}"
      run_once: true
      delegate_to: localhost
      vars:
        ansible_become: false
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
      register: gpu_verify_booted

    # The whole host, since Nova may have created an mdev for a canary.
    - name: Read their domains
      gpufleet.compute.gpu_facts:
        libvirt_uri: "{{ gpu_libvirt_uri | default(omit, true) }}"
      when: inventory_hostname in gpu_verify_batch.hosts and not ansible_check_mode
      ignore_unreachable: true
      failed_when: false
      register: gpu_verify_probe

    - name: Judge them
      gpufleet.compute._verify:
        step: judge_batch
      run_once: true
      register: gpu_verify_judged

    - name: Keep their outcomes
      ansible.builtin.set_fact:
        gpu_verify_canary_outcomes: "{{ gpu_verify_canary_outcomes + gpu_verify_judged.outcomes }}"
      run_once: true
  always:
    - name: Clean up
      ansible.builtin.import_tasks: delete_canaries.yml
