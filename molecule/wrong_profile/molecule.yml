---
# A 24Q flavor gets two 8Q, since pci_in_placement is off and the flavor asks twice. Nova 34 still does.
scenario:
  name: wrong_profile
  test_sequence: [destroy, create, verify, destroy]
