---
gpu_serial: 1
gpu_pools:
  - name: titanx
    profile: passthrough
    cards: "10de:17c2"
    flavors:
      - {name: titanx.1, vcpus: 2, ram: 4096, disk: 10}
  - name: a100-10c
    profile: A100-10C
    flavors:
      - {name: a100.1, vcpus: 2, ram: 4096, disk: 10, projects: [research]}
  - name: t4-4q
    profile: T4-4Q
    traits: [CUSTOM_DESKTOP]
    flavors:
      - {name: t4.1, vcpus: 2, ram: 4096, disk: 10}
