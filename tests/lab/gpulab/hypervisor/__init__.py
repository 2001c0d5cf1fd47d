"""What libvirtd and QEMU do with a host's devices."""
