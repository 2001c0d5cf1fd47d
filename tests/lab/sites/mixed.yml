---
# A card for each way of reaching a guest: passthrough, PF mdev and SR-IOV mdev.
hosts:
  ctl1:
    controller: true
  gpu1:
    cards:
      - {model: titan-x, address: ["0000:04:00.0", "0000:05:00.0"]}
      - {model: t4, address: ["0000:3b:00.0", "0000:d8:00.0"]}
      - {model: a100, address: ["0000:41:00.0", "0000:c1:00.0"]}
      - {model: nic, address: "0000:5e:00.0"}
