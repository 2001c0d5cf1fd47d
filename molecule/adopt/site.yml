---
hosts:
  ctl1:
    controller: true
    nova_conf: |
      [pci]
      alias = {"name": "gpu", "vendor_id": "10de", "product_id": "17c2", "device_type": "type-PCI"}
      [filter_scheduler]
      enabled_filters = ComputeFilter,PciPassthroughFilter
  # Passthrough without Placement, and a card that the lab's catalogue lacks.
  old1:
    cards:
      - model: titan-x
        address: ["0000:04:00.0", "0000:05:00.0", "0000:06:00.0", "0000:07:00.0", "0000:08:00.0"]
        driver: [vfio-pci, vfio-pci]
      - address: "0000:3b:00.0"
        model:
          product: Tesla P40
          functions:
            - {id: "10de:1b38", subsystem: "10de:11d9", class: 0x030200, drivers: [nvidia], bars: [16, 32768, 32]}
          mechanism: pf_mdev
          vgpu_types:
            51: [GRID P40-8Q, 8, 3]
            52: [GRID P40-12Q, 12, 2]
    nova_conf: |
      [pci]
      passthrough_whitelist = {"vendor_id": "10de", "product_id": "17c2"}
      alias = {"name": "gpu", "vendor_id": "10de", "product_id": "17c2", "device_type": "type-PCI"}
      [devices]
      enabled_vgpu_types = nvidia-51
  # As stackhpc.linux.vgpu leaves a host. Nova has not been told of the second card.
  mig1:
    cards:
      - model: a100
        address: "0000:41:00.0"
        vfs: true
        mig: [3g.20gb, 1g.5gb, 1g.5gb]
        mdevs: [A100-3-20C, A100-1-5C, A100-1-5C]
      - {model: a100, address: "0000:81:00.0", vfs: true, mdevs: [A100-20C, A100-20C]}
    nova_conf: |
      [devices]
      enabled_mdev_types = nvidia-476, nvidia-474
      [mdev_nvidia-476]
      device_addresses = 0000:41:00.4
      mdev_class = CUSTOM_NVIDIA_476
      [mdev_nvidia-474]
      device_addresses = 0000:41:00.5,0000:41:00.6
      mdev_class = CUSTOM_NVIDIA_474
    files:
      /etc/systemd/system/multi-user.target.wants/nvidia-sriov-0000:41:00.0.service: |
        [Service]
        ExecStart=/usr/lib/nvidia/sriov-manage -e 0000:41:00.0
    vars:
      vgpu_definitions:
        - pci_address: "0000:41:00.0"
          mig_devices: {3g.20gb: 1, 1g.5gb: 2}
          virtual_functions:
            - {mdev_type: nvidia-476, index: 0}
            - {mdev_type: nvidia-474, index: 1}
            - {mdev_type: nvidia-474, index: 2}
        - pci_address: "0000:81:00.0"
          virtual_functions:
            - {mdev_type: nvidia-472, index: 0}
            - {mdev_type: nvidia-472, index: 1}
