---
hosts:
  gpu1:
    controller: true
    cards:
      - {model: v100, address: ["0004:04:00.0", "0004:05:00.0"], driver: vfio-pci}
    nova_conf: |
      [pci]
      device_spec = {"vendor_id": "10de", "product_id": "1db4"}
      alias = {"name": "v100", "vendor_id": "10de", "product_id": "1db4", "device_type": "type-PCI"}
      report_in_placement = true
      [filter_scheduler]
      enabled_filters = ComputeFilter,PciPassthroughFilter
      pci_in_placement = true
