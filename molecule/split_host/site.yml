---
hosts:
  gpu1:
    controller: true
    packaging: rdo
    cards:
      - {model: t4, address: ["0000:3b:00.0", "0000:d8:00.0"]}
