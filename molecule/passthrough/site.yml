---
hosts:
  ctl1:
    controller: true
  gpu1:
    cards:
      - model: titan-x
        address: ["04:00.0", "05:00.0", "08:00.0", "09:00.0", "84:00.0", "85:00.0", "88:00.0", "89:00.0"]
