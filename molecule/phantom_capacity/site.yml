---
hosts:
  gpu1:
    controller: true
    cards:
      - {model: a100, address: ["0000:41:00.0", "0000:c1:00.0"], vfs: true}
    nova_conf: |
      [devices]
      enabled_mdev_types = nvidia-471
