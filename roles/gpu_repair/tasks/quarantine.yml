---
- name: Keep dead and listed cards out of scheduling
  block:
    - name: Quarantine them
      ansible.builtin.include_role:
        name: gpufleet.compute.gpu_host
        tasks_from: quarantine
  rescue:
    - name: Note the failure
      ansible.builtin.import_tasks: note_failure.yml
