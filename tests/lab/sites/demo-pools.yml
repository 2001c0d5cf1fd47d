---
gpu_pools:
  - name: a100-10c
    profile: A100-10C
    flavors:
      - {name: g1.a100-10c, gpus: 1, vcpus: 8, ram: 32768, disk: 40}
  - name: t4-4q
    profile: T4-4Q
    flavors:
      - {name: g1.t4-4q, gpus: 1, vcpus: 4, ram: 8192, disk: 40}
  - name: titanx
    profile: passthrough
    cards: TITAN X
    flavors:
      - {name: g2.titanx, gpus: 2, vcpus: 8, ram: 32768, disk: 40}
