---
# The hosts and cards that the examples of the modules and roles name.
hosts:
  ctl1:
    controller: true
  gpu1:
    hostname: gpu1.example.org
    cards:
      - {model: t4, address: ["0000:41:00.0", "0000:d8:00.0"]}
      - {model: t4, address: "0000:3b:00.0", driver: vfio-pci}
  idle:
    compute: false
    cards:
      - {model: titan-x, address: ["0000:04:00.0", "0000:05:00.0"]}
      - {model: titan-x, address: "0000:09:00.0", dead: true}
      - {model: t4, address: "0000:3b:00.0"}
      - {model: t4, address: "0000:af:00.0", mdevs: [T4-8Q]}
      - {model: a100, address: "0000:41:00.0"}
      - {model: a100, address: "0000:a1:00.0", vfs: true}
      - {model: rtx6000-ada, address: "0000:d5:00.0", vfs: true, vgpus: [RTX6000-Ada-8Q]}
  bare:
    compute: false
    iommu: false
    vgpu_driver: false
    cards:
      - {model: v100, address: "0000:41:00.0"}
