---
hosts:
  ctl1:
    controller: true
  gpu1:
    cards:
      - {model: a100, address: ["0000:41:00.0", "0000:c1:00.0"]}
