"""Ampere and later: each VF holds one mdev, and all the VFs draw on one framebuffer."""

from gpulab.catalogue import MdevType
from gpulab.kernel.devices import Function
from gpulab.kernel.mechanisms import Mechanism


class Behaviour(Mechanism):
    def is_mdev_parent(self, function: Function) -> bool:
        return function.is_vf and function.driver == self.card.pf.driver == "nvidia"

    def available(self, function: Function, wanted: MdevType) -> int:
        return 0 if function.mdevs else min(1, super().available(function, wanted))
