---
# vGPUs on VFs, where Nova alone would offer four times what fits.
scenario:
  name: default
