---
# Two identical cards in different pools, on a host that is also the controller.
scenario:
  name: split_host
