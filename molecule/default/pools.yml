---
gpu_pools:
  - name: a100-10c
    profile: A100-10C
    traits: [CUSTOM_TRAINING]
    flavors:
      - {name: a100.1, gpus: 1, vcpus: 2, ram: 4096, disk: 10}
      - {name: a100.2, gpus: 2, vcpus: 2, ram: 4096, disk: 10}
