---
# A simulated host with the virtual machine's name and cards. Nova is too slow under emulation, so it runs here.
hosts:
  gpu1:
    controller: true
    cards:
      - {model: a100, address: "0000:01:00.0"}
      - {model: rage128, address: "0000:03:00.0"}
