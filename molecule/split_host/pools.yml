---
gpu_pools:
  - name: t4
    profile: passthrough
    cards: T4
    max_cards: 1
    flavors:
      - {name: t4.whole, vcpus: 2, ram: 4096, disk: 10}
  - name: t4-4q
    profile: T4-4Q
    flavors:
      - {name: t4.quarter, vcpus: 2, ram: 4096, disk: 10}
