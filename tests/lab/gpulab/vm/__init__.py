"""A GPU host with a real kernel, in QEMU. docs/vm.md is the manual."""
