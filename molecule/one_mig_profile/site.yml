---
hosts:
  gpu1:
    controller: true
    cards:
      - {model: a100, address: "0000:61:00.0", vfs: true, mig: [3g.20gb, 2g.10gb, 1g.5gb]}
    nova_conf: |
      [devices]
      enabled_mdev_types = nvidia-474,nvidia-475,nvidia-476
      [mdev_nvidia-475]
      mdev_class = CUSTOM_MIG_2G
      [mdev_nvidia-476]
      mdev_class = CUSTOM_MIG_3G
