---
- name: Reclaim
  hosts: gpu_compute
  gather_facts: false
  tasks:
    - name: Remove an mdev
      gpufleet.compute.mdev:
        mdevs:
          - uuid: "{{ mdev }}"
            state: absent
