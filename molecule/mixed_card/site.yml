---
hosts:
  ctl1:
    controller: true
  gpu1:
    cards:
      - {model: a100, address: "0000:61:00.0"}
      - {model: a40, address: "0000:81:00.0"}
