---
libvirt_version: "10.0.0"
qemu_version: "8.2.2"
hosts:
  gpu1:
    cards: &cards
      - {model: titan-x, address: ["0000:04:00.0", "0000:05:00.0", "0000:06:00.0"]}
      - {model: v100, address: "0000:3b:00.0"}
      - {model: l40s, address: "0000:41:00.0", total_vfs: 2}
  gpu2:
    cards: *cards
  gpu3:
    cards:
      - {model: titan-x, address: ["0000:04:00.0", "0000:05:00.0", "0000:06:00.0"]}
      - {model: v100, address: "0000:3b:00.0"}
      - {model: l40s, address: "0000:41:00.0", total_vfs: 2}
      - {model: a100, address: "0000:61:00.0", total_vfs: 2}
      - {model: h100-sxm, address: "0000:81:00.0"}
  ctl1:
    controller: true
