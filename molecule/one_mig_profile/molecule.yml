---
# Of three MIG types only the first boots, since Nova applies it to every VF. Nova 21 did so whatever the settings.
# Nova 34 does so only when no type has device_addresses, which is how this site injects the fault.
scenario:
  name: one_mig_profile
  test_sequence: [destroy, create, verify, destroy]
