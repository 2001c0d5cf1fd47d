"""Cards before Ampere: every mdev is created on the physical function."""

from gpulab.kernel.devices import Function
from gpulab.kernel.mechanisms import Mechanism


class Behaviour(Mechanism):
    def is_mdev_parent(self, function: Function) -> bool:
        return function is self.card.pf and function.driver == "nvidia"
