"""The simulated host's contract, on the spare A100 of the real kernel."""

from integration.test_kernel_contract import TestKernelContract

__all__ = ["TestKernelContract"]
