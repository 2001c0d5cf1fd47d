---
gpu_pools:
  - name: ada-8q
    profile: RTX6000-Ada-8Q
    cards: "0000:d5:00.0"
    per_card: 2
    resource_class: CUSTOM_ADA_8Q
  - name: ada-24q
    profile: RTX6000-Ada-24Q
    cards: "0000:d6:00.0"
    resource_class: CUSTOM_ADA_24Q
    flavors:
      - {name: 2x24q, gpus: 2, vcpus: 2, ram: 4096, disk: 10}
