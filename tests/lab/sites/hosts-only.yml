---
# One of every card, and no OpenStack: enough for the host modules.
cloud: false
hosts:
  gpu1:
    cards:
      - {model: titan-x, address: "0000:04:00.0"}
      - {model: t4, address: "0000:3b:00.0", mdevs: [T4-4Q]}
      - {model: a100, address: "0000:41:00.0"}
      - {model: a40, address: "0000:81:00.0", vfs: true}
      - {model: v100, address: "0004:04:00.0"}
      - {model: nic, address: "0000:5e:00.0"}
      - {model: nvme, address: "10000:01:00.0"}
