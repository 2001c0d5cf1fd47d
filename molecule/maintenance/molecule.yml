---
# Three hosts with guests of every mechanism are drained, rolled to a new driver, and retired.
scenario:
  name: maintenance
  test_sequence: [destroy, create, converge, verify, destroy]
