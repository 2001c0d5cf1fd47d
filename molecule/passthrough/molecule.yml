---
# Eight whole cards, in guests of one to eight.
scenario:
  name: passthrough
