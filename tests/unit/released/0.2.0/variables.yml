---
gpu_nova_deployer: packages
gpu_nova_pci_in_placement: true
gpu_serial: 1
gpu_timeout: 600
gpu_host_reboot: false
gpu_flavors_recreate: false
gpu_audit_fail_on: error
gpu_pools:
  - name: titanx
    profile: passthrough
    cards: TITAN X
    flavors:
      - {name: whole, vcpus: 1, ram: 512, disk: 1}
  - name: t4-8q
    profile: T4-8Q
    traits: [CUSTOM_DESKTOP]
    flavors:
      - {name: mdev, vcpus: 1, ram: 512, disk: 1, extra_specs: {"hw:cpu_sockets": 1}}
  - name: a100-3g
    profile: A100-3-20C
    resource_class: VGPU
    flavors:
      - {name: mig, vcpus: 1, ram: 512, disk: 1}
  - name: ada-24q
    profile: RTX6000-Ada-24Q
    flavors:
      - {name: vendor-vfio, vcpus: 1, ram: 512, disk: 1}
  - name: flex
    profile: sriov
    cards: "8086:56c0"
    per_card: 2
    flavors:
      - {name: vf, vcpus: 1, ram: 512, disk: 1}
      - {name: private, gpus: 2, vcpus: 1, ram: 512, disk: 1, projects: [research]}
