---
gpu_host_reboot: true
gpu_nova_version: 34.0.0
gpu_pools:
  - name: rage
    profile: passthrough
    cards: "1002:5046"
  - name: a100-10c
    profile: A100-10C
    cards: "0000:01:00.0"
    per_card: 2
    flavors:
      - {name: both, gpus: 1, vcpus: 1, ram: 512, disk: 1, extra_specs: {"pci_passthrough:alias": "rage:1"}}
