---
# What `make demo` provisions with demo-pools.yml.
hosts:
  ctl1:
    controller: true
  gpu1:
    cards:
      - {model: a100, address: ["0000:41:00.0", "0000:c1:00.0"]}
  gpu2:
    cards:
      - {model: titan-x, address: ["0000:04:00.0", "0000:05:00.0"]}
      - {model: t4, address: "0000:3b:00.0"}
