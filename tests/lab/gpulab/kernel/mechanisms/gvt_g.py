"""Intel GVT-g: mdevs of any mix of types on an integrated GPU."""

from fractions import Fraction

from gpulab.catalogue import MdevType
from gpulab.kernel.devices import Function
from gpulab.kernel.mechanisms import Mechanism


class Behaviour(Mechanism):
    errno_when_full = "ENOSPC"

    def is_mdev_parent(self, function: Function) -> bool:
        return function.driver == "i915"

    def available(self, function: Function, wanted: MdevType) -> int:
        used = sum(Fraction(1, mdev.type.max_instances) for mdev in function.mdevs)
        return int((1 - used) * wanted.max_instances)
