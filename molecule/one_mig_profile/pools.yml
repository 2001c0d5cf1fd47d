---
gpu_pools:
  - name: mig-1g
    profile: A100-1-5C
    per_card: 1
    resource_class: VGPU
    flavors:
      - {name: mig.1g, vcpus: 2, ram: 4096, disk: 10}
  - name: mig-2g
    profile: A100-2-10C
    per_card: 1
    resource_class: CUSTOM_MIG_2G
    flavors:
      - {name: mig.2g, vcpus: 2, ram: 4096, disk: 10}
  - name: mig-3g
    profile: A100-3-20C
    per_card: 1
    resource_class: CUSTOM_MIG_3G
    flavors:
      - {name: mig.3g, vcpus: 2, ram: 4096, disk: 10}
