---
gpu_pools:
  - name: a100-10c
    profile: A100-10C
    resource_class: VGPU
    flavors:
      - {name: vgpu, vcpus: 2, ram: 4096, disk: 10}
