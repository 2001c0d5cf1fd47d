---
# VFs on Nova's PCI path: vendor VFIO, and plain SR-IOV from AMD and Intel.
scenario:
  name: pci_vfs
