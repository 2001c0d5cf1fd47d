---
hosts:
  gpu1:
    controller: true
    cards:
      - model: titan-x
        address: ["0000:04:00.0", "0000:05:00.0", "0000:06:00.0", "0000:07:00.0",
                  "0000:0d:00.0", "0000:0e:00.0", "0000:0f:00.0", "0000:10:00.0"]
        driver: [vfio-pci, vfio-pci]
    nova_conf: |
      [pci]
      passthrough_whitelist = {"vendor_id": "10de", "product_id": "17c2"}
      alias = {"name": "titanx", "vendor_id": "10de", "product_id": "17c2", "device_type": "type-PCI"}
      [filter_scheduler]
      enabled_filters = ComputeFilter,PciPassthroughFilter
