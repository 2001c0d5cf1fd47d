---
hosts:
  ctl1:
    controller: true
  titan1:
    cards:
      - {model: titan-x, address: "0004:04:00.0"}
      - {model: nic, address: "0000:5e:00.0"}
    nova_conf: |
      [pci]
      passthrough_whitelist = {"vendor_id": "10de", "product_id": "17c2"}
      device_spec = {"address": "0000:5e:00.0", "physical_network": "physnet1"}
  # Set up by hand, so that Nova offers all 16 VFs. An idle mdev sits on the tenth.
  ampere1:
    cards:
      - {model: a100, address: "0000:41:00.0", vfs: true, mdevs: [{type: A100-10C, parent: "0000:41:01.5"}]}
    nova_conf: |
      [devices]
      enabled_vgpu_types = nvidia-471
  new1:
    cards:
      - {model: titan-x, address: "0000:04:00.0"}
      - {model: t4, address: "0000:3b:00.0"}
