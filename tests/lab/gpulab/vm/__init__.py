"""A GPU host with a real kernel, in QEMU. docs/reference/vm.md is the manual."""
