---
hosts:
  gpu1:
    controller: true
    cards:
      - {model: rtx6000-ada, address: "0000:d5:00.0", vfs: true, vgpus: [RTX6000-Ada-8Q, RTX6000-Ada-8Q]}
      - {model: rtx6000-ada, address: "0000:d6:00.0", vfs: true, vgpus: [RTX6000-Ada-24Q, RTX6000-Ada-24Q]}
    nova_conf: |
      [pci]
      report_in_placement = true
      device_spec = {"address": "0000:d5:00.4", "resource_class": "CUSTOM_ADA_8Q", "managed": "no"}
      device_spec = {"address": "0000:d5:00.5", "resource_class": "CUSTOM_ADA_8Q", "managed": "no"}
      device_spec = {"address": "0000:d6:00.4", "resource_class": "CUSTOM_ADA_24Q", "managed": "no"}
      device_spec = {"address": "0000:d6:00.5", "resource_class": "CUSTOM_ADA_24Q", "managed": "no"}
      alias = {"name": "ada-8q", "resource_class": "CUSTOM_ADA_8Q",
               "vendor_id": "10de", "product_id": "26b1", "device_type": "type-VF"}
      alias = {"name": "ada-24q", "resource_class": "CUSTOM_ADA_24Q",
               "vendor_id": "10de", "product_id": "26b1", "device_type": "type-VF"}
      [filter_scheduler]
      enabled_filters = ComputeFilter,PciPassthroughFilter
