---
# Three kinds of GPU server, one of them installed the RDO way.
hosts:
  ctl1:
    controller: true
  titan1:
    cards:
      - model: titan-x
        address: ["04:00.0", "05:00.0", "08:00.0", "09:00.0", "84:00.0", "85:00.0", "88:00.0", "89:00.0"]
  ampere1:
    cards:
      - {model: a100, address: ["0000:41:00.0", "0000:c1:00.0"]}
  turing1:
    packaging: rdo
    cards:
      - {model: t4, address: ["0000:3b:00.0", "0000:d8:00.0"]}
