---
gpu_pools:
  # These two have the same ids, so a move can be given the other's card.
  - name: other
    profile: passthrough
    cards: "06:00.0"
    flavors:
      - {name: other, vcpus: 1, ram: 512, disk: 1}
  - name: whole
    profile: passthrough
    cards: TITAN X
    flavors:
      - {name: whole, vcpus: 1, ram: 512, disk: 1}
  - name: mdev
    profile: V100-8Q
    flavors:
      - {name: mdev, vcpus: 1, ram: 512, disk: 1}
  - name: vf
    profile: L40S-24Q
    live_migratable: true
    flavors:
      - {name: vf, vcpus: 1, ram: 512, disk: 1}
  # Only gpu3 has the cards of these two.
  - name: mig
    profile: A100-3-20C
    traits: [CUSTOM_MIG]
    flavors:
      - {name: mig, vcpus: 1, ram: 512, disk: 1}
  - name: h100
    profile: passthrough
    cards: H100
    flavors:
      - {name: h100, vcpus: 1, ram: 512, disk: 1}
