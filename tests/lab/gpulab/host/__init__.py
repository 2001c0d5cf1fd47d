"""A simulated host's first process, its filesystem and its service manager."""
