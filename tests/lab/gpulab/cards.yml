---
# The cards that a site can name.
#
# functions   One entry for each PCI function. `drivers` are those that match it, best first. `bars` are sizes in MiB.
# sriov       The card's SR-IOV capability. VFs have the card's own device id unless `device` gives another.
# mechanism   The file in kernel/mechanisms that hands out the card's vGPUs.
# vgpu_types  id: [name, GiB of framebuffer, most on one card, and for a MIG-backed type its GPU instance profile]

titan-x:
  product: NVIDIA GeForce GTX TITAN X
  functions:
    - {id: "10de:17c2", subsystem: "10de:1132", class: 0x030000, drivers: [nouveau, nvidia], bars: [16, 256, 32]}
    - {id: "10de:0fb0", subsystem: "10de:1132", class: 0x040300, drivers: [snd_hda_intel], bars: [1]}

t4:
  product: Tesla T4
  functions:
    - {id: "10de:1eb8", subsystem: "10de:12a2", class: 0x030200, drivers: [nvidia, nouveau], bars: [16, 256, 32]}
  sriov: {total: 16, offset: 4}
  mechanism: pf_mdev
  vgpu_types:
    222: [GRID T4-1B, 1, 16]
    223: [GRID T4-2B, 2, 8]
    230: [GRID T4-1Q, 1, 16]
    231: [GRID T4-2Q, 2, 8]
    232: [GRID T4-4Q, 4, 4]
    233: [GRID T4-8Q, 8, 2]
    234: [GRID T4-16Q, 16, 1]
    319: [GRID T4-4C, 4, 4]
    320: [GRID T4-8C, 8, 2]
    321: [GRID T4-16C, 16, 1]

v100:
  product: Tesla V100-PCIE-16GB
  functions:
    - {id: "10de:1db4", subsystem: "10de:1214", class: 0x030200, drivers: [nvidia, nouveau], bars: [16, 16384, 32]}
  mechanism: pf_mdev
  vgpu_types:
    105: [GRID V100-1Q, 1, 16]
    106: [GRID V100-2Q, 2, 8]
    107: [GRID V100-4Q, 4, 4]
    108: [GRID V100-8Q, 8, 2]
    109: [GRID V100-16Q, 16, 1]
    299: [GRID V100-4C, 4, 4]
    300: [GRID V100-8C, 8, 2]
    301: [GRID V100-16C, 16, 1]

a100:
  product: NVIDIA A100-PCIE-40GB
  functions:
    - {id: "10de:20f1", subsystem: "10de:145f", class: 0x030200, drivers: [nvidia, nouveau], bars: [16, 65536, 32]}
  sriov: {total: 16, offset: 4}
  mechanism: sriov_mdev
  vgpu_types:
    468: [GRID A100-4C, 4, 10]
    469: [GRID A100-5C, 5, 8]
    470: [GRID A100-8C, 8, 5]
    471: [GRID A100-10C, 10, 4]
    472: [GRID A100-20C, 20, 2]
    473: [GRID A100-40C, 40, 1]
    474: [GRID A100-1-5C, 5, 7, 19]
    475: [GRID A100-2-10C, 10, 3, 14]
    476: [GRID A100-3-20C, 20, 2, 9]
    477: [GRID A100-4-20C, 20, 1, 5]
    478: [GRID A100-7-40C, 40, 1, 0]
    706: [GRID A100-1-5CME, 5, 1, 20]
    1053: [GRID A100-1-10C, 10, 4, 15]

a40:
  product: NVIDIA A40
  functions:
    - {id: "10de:2235", subsystem: "10de:145a", class: 0x030200, drivers: [nvidia, nouveau], bars: [16, 65536, 32]}
  sriov: {total: 32, offset: 4}
  mechanism: sriov_mdev
  vgpu_types:
    555: [NVIDIA A40-1B, 1, 32]
    556: [NVIDIA A40-2B, 2, 24]
    557: [NVIDIA A40-1Q, 1, 32]
    558: [NVIDIA A40-2Q, 2, 24]
    559: [NVIDIA A40-3Q, 3, 16]
    560: [NVIDIA A40-4Q, 4, 12]
    561: [NVIDIA A40-6Q, 6, 8]
    562: [NVIDIA A40-8Q, 8, 6]
    563: [NVIDIA A40-12Q, 12, 4]
    564: [NVIDIA A40-16Q, 16, 3]
    565: [NVIDIA A40-24Q, 24, 2]
    566: [NVIDIA A40-48Q, 48, 1]

nic:
  product: Mellanox ConnectX-5
  functions:
    - {id: "15b3:1017", subsystem: "15b3:0007", class: 0x020000, revision: 0, drivers: [mlx5_core], bars: [32]}
  sriov: {total: 8, offset: 2, device: 0x1018}

nvme:
  product: Samsung PM983
  functions:
    - {id: "144d:a808", subsystem: "144d:a801", class: 0x010802, revision: 0, drivers: [nvme], bars: [1]}

# Every host gets these without asking.
bmc:
  product: ASPEED Graphics Family
  functions:
    - {id: "1a03:2000", subsystem: "1a03:2000", class: 0x030000, revision: 0x41, drivers: [ast], bars: [16, 1]}

host-bridge:
  product: Intel Sky Lake-E DMI3 Registers
  functions:
    - {id: "8086:2020", subsystem: "8086:0000", class: 0x060000, revision: 4, drivers: [], bars: []}

root-port:
  product: Intel Sky Lake-E PCI Express Root Port A
  functions:
    - {id: "8086:2030", subsystem: "8086:0000", class: 0x060400, revision: 4, drivers: [pcieport], bars: []}
