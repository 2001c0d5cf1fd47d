---
# Several vGPU types on one card, through MIG and through mixed sizes.
scenario:
  name: mixed_card
