---
# A real kernel in QEMU, from an IOMMU that is off. `make test-vm` runs it, and docs/reference/vm.md describes it.
scenario:
  name: vm
ansible:
  playbooks:
    create: create.yml
    destroy: destroy.yml
