---
gpu_pools:
  - name: ada-8q
    profile: RTX6000-Ada-8Q
    max_cards: 1
    flavors:
      - {name: 6x8q, gpus: 6, vcpus: 2, ram: 4096, disk: 10}
  - name: ada-24q
    profile: RTX6000-Ada-24Q
    max_cards: 1
    flavors:
      - {name: 2x24q, gpus: 2, vcpus: 2, ram: 4096, disk: 10}
  - name: ada-48q
    profile: RTX6000-Ada-48Q
    flavors:
      - {name: 8x48q, gpus: 8, vcpus: 2, ram: 4096, disk: 10}
  - name: mi300x
    profile: sriov
    cards: "1002:74a1"
    flavors:
      - {name: 2xmi300x, gpus: 2, vcpus: 2, ram: 4096, disk: 10}
  - name: flex
    profile: sriov
    cards: "8086:56c0"
    per_card: 4
    flavors:
      - {name: 1xflex, vcpus: 2, ram: 4096, disk: 10}
