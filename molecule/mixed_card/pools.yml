---
gpu_pools:
  - name: a100-1-5c
    profile: A100-1-5C
    per_card: 2
    flavors:
      - {name: A100-1-5C, vcpus: 2, ram: 4096, disk: 10}
  - name: a100-2-10c
    profile: A100-2-10C
    per_card: 1
    flavors:
      - {name: A100-2-10C, vcpus: 2, ram: 4096, disk: 10}
  - name: a100-3-20c
    profile: A100-3-20C
    per_card: 1
    flavors:
      - {name: A100-3-20C, vcpus: 2, ram: 4096, disk: 10}
  - name: a40-8q
    profile: A40-8Q
    per_card: 2
    flavors:
      - {name: A40-8Q, vcpus: 2, ram: 4096, disk: 10}
  - name: a40-24q
    profile: A40-24Q
    per_card: 1
    flavors:
      - {name: A40-24Q, vcpus: 2, ram: 4096, disk: 10}
