---
# A lab site with a card for each way of reaching a guest.
hosts:
  ctl1:
    controller: true
  gpu1:
    packaging: rdo
    nova_conf: |
      [pci]
      device_spec = {"address": "0000:5e:00.1", "physical_network": "physnet1"}
    cards:
      - {model: titan-x, address: ["0000:04:00.0", "0000:05:00.0"]}
      - {model: t4, address: "0000:3b:00.0"}
      - {model: a100, address: "0000:41:00.0"}
      - {model: nic, address: "0000:5e:00.0", vfs: 1}
      - {model: flex170, address: "0000:81:00.0"}
      - {model: rtx6000-ada, address: "0000:d5:00.0"}
