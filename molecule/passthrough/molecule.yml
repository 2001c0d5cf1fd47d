---
# Eight whole cards, in guests of one to eight.
scenario:
  name: passthrough
  # A test makes the second run, and looks more closely.
  test_sequence: [destroy, create, converge, verify, destroy]
