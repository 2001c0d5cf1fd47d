---
# Two A100s offer 32 vGPUs and hold 8, and idle mdevs keep boots from the VFs that Placement offers.
# Nova 34 still offers 32. It withdraws the VFs of a full card, so the lab has it keep them, as up to Nova 28.
scenario:
  name: phantom_capacity
  test_sequence: [destroy, create, verify, destroy]
