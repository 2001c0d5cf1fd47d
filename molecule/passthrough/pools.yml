---
gpu_pools:
  - name: titanx
    profile: passthrough
    cards: TITAN X
    traits: [CUSTOM_MAXWELL]
    flavors:
      - {name: titanx.1, gpus: 1, vcpus: 2, ram: 4096, disk: 10}
      - {name: titanx.2, gpus: 2, vcpus: 4, ram: 8192, disk: 10}
      - {name: titanx.4, gpus: 4, vcpus: 8, ram: 16384, disk: 10}
      - {name: titanx.8, gpus: 8, vcpus: 16, ram: 32768, disk: 10}
